from .base import AccuracyMetric as AccuracyMetric
from .base import ExposureMetric as ExposureMetric
from .base import ListMetric as ListMetric
from .base import RankedTest as RankedTest
from .base import TopLists as TopLists
