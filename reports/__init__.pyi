from .comparison import Comparison as Comparison
from .comparison_builder import compare as compare
from .results import Results as Results
from .results import load_results as load_results
from .terminal import print_summary as print_summary
from .writer import write_report as write_report
