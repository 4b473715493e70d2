from .analyses.forecast import Forecast as Forecast
from .analyses.forecast import forecast as forecast
from .core.errors import InputError as InputError
from .core.ranges import Figure as Figure
from .core.ranges import Range as Range
from .core.ranges import between as between
from .data.files import File as File
from .decisions import losses as losses
from .decisions.assess import Assessment as Assessment
from .decisions.assess import assess as assess
from .decisions.choose import Choice as Choice
from .decisions.choose import choose as choose
from .decisions.decide import Decision as Decision
from .decisions.decide import decide as decide
from .decisions.estimate import Estimate as Estimate
from .decisions.estimate import estimate as estimate
from .distributions.distribution import Distribution as Distribution
from .distributions.given import Draws as Draws
from .distributions.given import Mixture as Mixture
from .models.binomial import Binomial as Binomial
from .models.exponential import Exponential as Exponential
from .models.fit import Fit as Fit
from .models.normal import Normal as Normal
from .models.poisson import Poisson as Poisson
from .models.priors import Prior as Prior
from .present.result import Result as Result

__version__: str
