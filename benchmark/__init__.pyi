from .api import RunsFailed as RunsFailed
from .api import run as run
from .evaluation.external import evaluate as evaluate
from .study import Study as Study
from .study_files import load_study as load_study
