import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import make_split


def test_fingerprint_depends_only_on_partition_content(small_split, get_pairs):
    reversed_train = small_split.train.astype({"user": str, "item": str})[::-1]
    renamed = replace(small_split, train=reversed_train, dataset="x")
    assert renamed.fingerprint == small_split.fingerprint
    swapped = replace(small_split, test_iid=small_split.test_ood, test_ood=small_split.test_iid)
    assert swapped.fingerprint != small_split.fingerprint
    assert get_pairs(swapped.get_test_sets()[0].draws[0]) == get_pairs(small_split.test_ood)


def test_side_fingerprint_depends_on_links_and_not_on_their_order(small_split):
    def hash_links(social):
        return replace(small_split, side=replace(small_split.side, social=social)).side_fingerprint

    assert hash_links(small_split.side.social[::-1]) == small_split.side_fingerprint
    assert hash_links(small_split.side.social[1:]) != small_split.side_fingerprint


def test_get_test_sets_raises_when_draws_is_zero(small_split):
    with pytest.raises(ShiftrecError, match="`draws=0`"):
        small_split.get_test_sets(0)


def test_derived_frames_are_cached_and_excluded_from_pickle(small_dataset, get_pairs):
    split = make_split(small_dataset, "temporal")
    initial_size = len(pickle.dumps(split))
    seen, train = split.get_seen_pairs(), split.get_selection_train("ood")
    assert split.get_seen_pairs() is seen
    assert split.get_selection_train("ood") is train
    assert get_pairs(train) == get_pairs(split.train) - get_pairs(split.get_ood_validations()[None])

    pickled = pickle.dumps(split)
    assert len(pickled) == pytest.approx(initial_size, abs=100)
    restored = pickle.loads(pickled)
    assert restored.get_seen_pairs().equals(seen)
    assert restored.get_selection_train("ood").equals(train)


def test_pytest_collects_without_warning_when_module_imports_test_set(tmp_path):
    path = tmp_path / "test_user.py"
    path.write_text("from shiftrec.splits import TestSet\ndef test_name(): assert TestSet\n")
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-q", path.name]
    summary = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[-1]
    assert summary.startswith("1 passed in")
