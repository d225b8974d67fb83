from dataclasses import replace

import pytest

from shiftrec.splits import Dataset, UnsupportedShift, make_split


def test_exposure_assigns_each_unbiased_pair_to_one_partition(small_dataset, get_pairs):
    split, unbiased = make_split(small_dataset, "exposure"), small_dataset.unbiased
    unseen = get_pairs(unbiased) - get_pairs(split.train) - get_pairs(split.valid_iid)
    relevant, exposed = get_pairs(unbiased[unbiased["relevant"]]), get_pairs(split.exposed)
    assert exposed <= unseen
    assert len(exposed) / len(unseen) == pytest.approx(0.8, abs=0.01)
    assert get_pairs(split.pool_ood) == exposed & relevant
    assert get_pairs(split.valid_ood) == (unseen - exposed) & relevant
    assert get_pairs(split.exposed[split.exposed["relevant"]]) == get_pairs(split.pool_ood)


def test_exposure_restricts_both_tests_to_exposed_items(small_dataset, get_pairs):
    unbiased = small_dataset.unbiased
    restricted = unbiased[unbiased["item"].astype(str) < "i120"]
    split = make_split(replace(small_dataset, unbiased=restricted), "exposure")
    assert set(split.candidates) == set(restricted["item"])
    assert set(split.pool_iid["item"]) <= set(split.candidates)
    non_candidates = small_dataset.log[~small_dataset.log["item"].isin(split.candidates)]
    assert get_pairs(non_candidates) <= get_pairs(split.train)


def test_exposure_is_unmatched_when_no_user_has_both_tests(build_frame):
    """As in KuaiRec, fully observed users have self-selected only the other items."""
    log = [(f"u{u}", f"i{i}") for u in range(10) for i in range(10)]
    log += [(f"v{u}", "other") for u in range(3)]
    observed = build_frame((f"v{u}", f"i{i}") for u in range(3) for i in range(10))
    split = make_split(
        Dataset("log", build_frame(log), unbiased=observed.assign(relevant=True)), "exposure"
    )
    assert [(test.test, test.matched) for test in split.get_test_sets()] == [
        ("iid", False),
        ("ood", False),
    ]
    assert "cannot be matched" in split.no_drop_reason
    assert split.exposed is None


def test_exposure_raises_without_relevant_unbiased_pairs(small_dataset):
    with pytest.raises(UnsupportedShift, match="`unbiased`"):
        make_split(replace(small_dataset, unbiased=None), "exposure")
    irrelevant = small_dataset.unbiased.assign(relevant=False)
    with pytest.raises(UnsupportedShift, match="no relevant interaction"):
        make_split(replace(small_dataset, unbiased=irrelevant), "exposure")
