from predecide.analyses.forecast import Forecast as Forecast
