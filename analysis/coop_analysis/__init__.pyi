from .statistics import Estimate as Estimate
from .statistics import mean_interval as mean_interval
