from dataclasses import replace

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import Dataset, SideInformation, UnsupportedShift, make_split


def get_links(social):
    return {frozenset(link) for link in zip(social["user"], social["friend"], strict=True)}


@pytest.mark.parametrize("shift", ["popularity", "temporal", "temporal-user", "exposure", "dice"])
def test_interaction_noise_changes_only_training(shift, small_dataset, get_pairs):
    clean, low_noise, high_noise = (
        make_split(small_dataset, shift, interaction_noise=level) for level in (0, 0.1, 0.2)
    )
    added = get_pairs(high_noise.train) - get_pairs(clean.train)
    assert len(added) == round(0.2 * len(clean.train)) == high_noise.counts["false_rows"]
    assert not added & (get_pairs(small_dataset.log) | get_pairs(small_dataset.unbiased))
    assert get_pairs(clean.train) < get_pairs(low_noise.train) < get_pairs(high_noise.train)
    assert set(high_noise.train["item"]) == set(clean.train["item"])
    assert (clean.noise, high_noise.noise) == (None, "interactions=0.2")

    def list_held_out_pairs(split):
        tests = [get_pairs(frame) for test in split.get_test_sets(2) for frame in test.draws]
        return tests + [
            get_pairs(frame) for frame in (split.valid_iid, *split.get_ood_validations().values())
        ]

    assert list_held_out_pairs(high_noise) == list_held_out_pairs(clean)


def test_social_noise_adds_new_labeled_links(small_dataset, small_split):
    original = small_dataset.side.social[["user", "friend"]]
    dataset = replace(small_dataset, side=SideInformation(social=original))
    split = make_split(dataset, "popularity", social_noise=2)
    social = split.side.social
    added = get_links(social[social["false"]])
    assert get_links(social[~social["false"]]) == get_links(original)
    assert len(added) == 2 * len(original) == social["false"].sum()
    assert not added & get_links(original)
    assert all(len(link) == 2 for link in added)
    assert (split.noise, split.fingerprint) == ("social=2", small_split.fingerprint)

    reversed_dataset = replace(small_dataset, side=SideInformation(social=original[::-1]))
    reversed_split = make_split(reversed_dataset, "popularity", social_noise=2)
    assert reversed_split.side_fingerprint == split.side_fingerprint


def test_social_noise_keeps_existing_noise_labels(small_dataset):
    before = small_dataset.side.social
    after = make_split(small_dataset, "popularity", social_noise=0.5).side.social
    assert get_links(after[~after["false"]]) == get_links(before[~before["false"]])


def test_make_split_raises_when_noise_cannot_be_injected(build_frame):
    dense = Dataset("dense", build_frame((f"u{u}", f"i{i}") for u in range(10) for i in range(10)))
    with pytest.raises(ShiftrecError, match=r"too dense .* `interaction_noise=0.1`"):
        make_split(dense, "popularity", interaction_noise=0.1)
    with pytest.raises(UnsupportedShift, match="needs a social graph"):
        make_split(dense, "popularity", social_noise=0.1)
