import subprocess
import sys


def test_registry_and_publishing_import_no_numeric_library():
    code = (
        "import sys, shiftrec.reports.publishing\n"
        "from shiftrec.reports.figures.registry import FIGURES\n"
        "print(len(FIGURES), *{'numpy', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "13\n"
