import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset


def test_load_dataset_filters_simulated_dataset():
    dataset = load_dataset("simulated", ReadOptions(core=5))
    assert dataset.simulated
    assert dataset.log["item"].value_counts().min() >= 5


def test_load_dataset_suggests_closest_name_for_unknown_dataset():
    with pytest.raises(ShiftrecError, match="Did you mean 'yelp2018'"):
        load_dataset("yelp2019")


def test_load_dataset_raises_for_missing_path():
    with pytest.raises(ShiftrecError, match="no file or directory"):
        load_dataset("absent.csv")
