import subprocess
import sys

import numpy as np
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import make_split
from shiftrec.splits.shifts.config import BUILT_IN_CONFIGS, parse_shift_settings
from shiftrec.splits.shifts.registry import SHIFTS

NO_NOISE = {"interaction_noise": 0.0, "social_noise": 0.0}


@pytest.mark.parametrize(
    ("shift", "settings", "message"),
    [
        ("popularty", {}, "Did you mean 'popularity'"),
        ("popularity", {"severty": 1}, "Did you mean 'severity'"),
        ("popularity", {"cut": 0.5}, "which is for temporal"),
        ("popularity", {"severity": -1}, "Invalid severity=-1"),
        ("popularity", {"severity": "nan"}, "finite"),
        ("popularity", {"severities": "0,x"}, "Invalid severities\\[1]='x'"),
        ("popularity", {"interaction_noise": 10}, "less than or equal to 1"),
        ("temporal", {"cut": "01/06/2021"}, "a date such as 2013-06-30"),
        ("temporal", {"control": "weeks"}, "'days' or 'rows'"),
    ],
)
def test_make_split_names_invalid_setting(small_dataset, shift, settings, message):
    with pytest.raises(ShiftrecError, match=message):
        make_split(small_dataset, shift, **settings)


@pytest.mark.parametrize("severities", ["1, 0", (1, 0), np.array([1.0, 0.0])])
def test_severities_include_primary_severity(small_dataset, severities):
    split = make_split(
        small_dataset, "popularity", severity="0.75", severities=severities, cut=None
    )
    assert (split.severity, split.severities) == (0.75, [0, 0.75, 1])


@pytest.mark.parametrize(
    ("shift", "settings", "expected"),
    [
        ("popularity", {"severity": "3"}, {"severity": 3, "severities": [0, 0.25, 0.5, 1, 2, 3]}),
        ("temporal", {}, {"cut": 0.8, "control": "bursts", "drop_untimed": False}),
        ("temporal-user", {"drop_untimed": "true"}, {"control": "bursts", "drop_untimed": True}),
        ("macr", {"per_item": "2"}, {"per_item": 2}),
        ("given", {}, {}),
    ],
)
def test_dump_settings_returns_stored_keys_in_order(shift, settings, expected):
    stored = parse_shift_settings(shift, settings).dump_settings(shift)
    assert list(stored.items()) == list((expected | NO_NOISE).items())


@pytest.mark.parametrize("name", SHIFTS)
def test_built_in_configs_match_shift_classes_and_have_descriptions(name):
    assert SHIFTS.resolve_class(name).cls.Config is BUILT_IN_CONFIGS[name]
    assert all(field.description for field in BUILT_IN_CONFIGS[name].model_fields.values())


def test_parse_shift_settings_imports_no_numpy_for_built_in_shift():
    script = (
        "import sys; from shiftrec.splits.shifts.config import parse_shift_settings;"
        "print(parse_shift_settings('macr', {'per_item': '3'}).per_item, 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "3 False"
