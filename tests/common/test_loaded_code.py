import sys
from types import ModuleType

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.common.loaded_code import hash_loaded_class
from shiftrec.models.registry import MODELS

SOURCE = """
from argparse import Namespace
from functools import cached_property
import numpy as np

SCALE, OPTIONS, ARGUMENTS, WEIGHTS = 1, {"a": {"x", "y"}}, Namespace(b=2), np.arange(3)
UNUSED = 8

def compute_offset(value=3):
    return value + 4

class Base:
    size = 5

def define_class(factor):
    class Mine(Base):
        @cached_property
        def limit(self):
            return 6

        def compute_score(self):
            super().compute_score()
            return [factor * SCALE + compute_offset() for _ in (OPTIONS, ARGUMENTS.b, WEIGHTS)]

    return Mine

Mine = define_class(7)
"""


def hash_definition(source):
    module = ModuleType("plugin")
    exec(source, vars(module))
    return hash_loaded_class(module.Mine)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 1,", "= 9,"),
        ('"y"', '"z"'),
        ("b=2", "b=9"),
        ("arange(3)", "arange(4)"),
        ("value=3", "value=9"),
        ("value + 4", "value - 4"),
        ("size = 5", "size = 9"),
        ("return 6", "return 9"),
        ("class(7)", "class(9)"),
    ],
)
def test_hash_changes_with_each_used_value(old, new):
    assert old in SOURCE
    assert hash_definition(SOURCE.replace(old, new)) != hash_definition(SOURCE)


def test_hash_ignores_comments_docstrings_and_unused_values():
    edited = SOURCE.replace("= 8", "= 9").replace(
        "e=3):\n", 'e=3):\n    """Text."""\n\n    # Text.\n'
    )
    assert hash_definition(edited) == hash_definition(SOURCE)


def test_hash_is_never_repeated_for_closure_over_opaque_object():
    source = SOURCE.replace("class(7)", "class(object())")
    assert hash_definition(source) != hash_definition(source)


def test_file_plugin_imports_sibling_unless_another_module_hides_it(tmp_path):
    for value, name in enumerate(("first", "second")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sibling_values.py").write_text(f"VALUE = {value}")
        (tmp_path / name / "mine.py").write_text(
            "from shiftrec.models import Model\nfrom sibling_values import VALUE\n"
            "class Mine(Model):\n    value = VALUE\n"
        )
    search_path = list(sys.path)
    assert MODELS.resolve_class(f"{tmp_path}/first/mine.py:Mine").cls.value == 0
    assert sys.path == search_path
    with pytest.raises(ShiftrecError, match="Rename one of the two modules"):
        MODELS.resolve_class(f"{tmp_path}/second/mine.py:Mine")
