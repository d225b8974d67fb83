from functools import cache

import pytest

from shiftrec.splits import ReadOptions, UnsupportedShift, audit, load_dataset, make_split
from shiftrec.splits.shifts.registry import SHIFTS

UNIVERSAL_SHIFTS = {"popularity", "longtail", "uniform", "skew", "macr", "dice"}
TEMPORAL_SHIFTS = {"temporal", "temporal-user"}
EXTRA_SHIFTS_BY_DATASET = {
    "amazon-office": TEMPORAL_SHIFTS,
    "coat": {"exposure"},
    "food-temporal": {"given"},
    "gbsr-douban-book": {"given"},
    "kgcn-music": set(),
    "kuairec-exposure": {"exposure"},
    "lastfm-2k": set(),
    "ml-latest-small": TEMPORAL_SHIFTS,
    "yelp2018": {"given"},
    "yelp2018-popularity": {"given"},
}


@pytest.fixture(scope="module")
def load_real_dataset(data_directory):
    @cache
    def load_local(name, **options):
        if not (data_directory / name).is_dir():
            pytest.skip(f"{name} is not in SHIFTREC_DATA")
        return load_dataset(name, ReadOptions(**options))

    return load_local


def format_pairs(frame):
    text = frame["user"].astype(str) + " " + frame["item"].astype(str)
    return text.sort_values(ignore_index=True)


@pytest.mark.parametrize("name", EXTRA_SHIFTS_BY_DATASET)
def test_make_split_succeeds_or_names_missing_input(name, load_real_dataset):
    for shift in SHIFTS:
        if shift in UNIVERSAL_SHIFTS | EXTRA_SHIFTS_BY_DATASET[name]:
            assert len(make_split(load_real_dataset(name), shift).test_iid) > 50
        else:
            with pytest.raises(UnsupportedShift, match=f"needs .* and {name} has none"):
                make_split(load_real_dataset(name), shift)


def test_popularity_split_preserves_published_yelp_files(load_real_dataset):
    dataset = load_real_dataset("yelp2018")
    split = make_split(dataset, "popularity")
    assert format_pairs(split.get_seen_pairs()).equals(format_pairs(dataset.given["train"]))
    assert format_pairs(split.get_test_sets()[-1].draws[0]).equals(
        format_pairs(dataset.given["test_iid"])
    )


def test_macr_split_has_published_test_size_on_yelp(load_real_dataset):
    assert len(make_split(load_real_dataset("yelp2018"), "macr").pool_ood) == 190_240


@pytest.mark.parametrize(
    ("name", "check", "value"),
    [
        ("coat", "overlap of the log and the unbiased rows", 366),
        ("kuairec-exposure", "repeats in the log", 20_526),
        ("yelp2018-popularity", "tail items in test_ood", 1),
    ],
)
def test_audit_reports_known_defects(name, check, value, load_real_dataset):
    finding = audit(load_real_dataset(name)).set_index("check").loc[check]
    assert (finding["status"], finding["value"]) == ("warning", value)


def test_no_drop_reason_is_set_when_split_is_small_or_unmatched(load_real_dataset):
    assert (
        "temporal-user"
        in make_split(load_real_dataset("ml-latest-small"), "temporal").no_drop_reason
    )
    assert (
        "cannot be matched"
        in make_split(load_real_dataset("kuairec-exposure"), "exposure").no_drop_reason
    )
