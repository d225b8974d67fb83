import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import load_dataset


@pytest.mark.parametrize("brackets", [("[", "]"), ('{"a":', "}")])
@pytest.mark.parametrize("depth", [100, 100_000])
def test_load_dataset_raises_when_json_nesting_exceeds_limit(write_file, brackets, depth):
    def write_nested_json(depth):
        value = brackets[0] * depth + "1" + brackets[1] * depth
        return write_file(f'{{"user": "u", "item": "a", "text": "{"[" * 200}", "x": {value}}}\n')

    assert load_dataset(write_nested_json(99)).counts["pairs"] == 1
    with pytest.raises(ShiftrecError, match="line 1: the JSON is nested more than 100 levels"):
        load_dataset(write_nested_json(depth))
