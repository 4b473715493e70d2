"""Which true value lies behind a reading?"""

from predecide.analyses.calibration.line import Calibration, calibrate

__all__ = ["Calibration", "calibrate"]
