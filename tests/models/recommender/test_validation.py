import numpy as np
import pytest

from shiftrec.metrics.registry import resolve_validation_metric
from shiftrec.models.recommender import validation
from shiftrec.models.recommender.inputs import build_split_inputs
from shiftrec.splits.indexing import build_training_data


def test_validator_masks_only_training_pairs_for_fixed_user_sample(split, monkeypatch):
    monkeypatch.setattr(validation, "MAX_USERS", 30)
    data, id_index = build_training_data(split.train, split.side)
    inputs = build_split_inputs(split, ("iid", "ood"))
    first, second = (
        validation.Validator(inputs, id_index, resolve_validation_metric(), seed, 1)
        for seed in (0, 1)
    )
    assert {len(truth.user_ids) for truth in first.ground_truths.values()} == {30}
    assert np.array_equal(first.users, second.users)
    assert first.ranker.mask.seen.nnz == len(split.train)
    oracle = np.zeros((data.n_users, data.n_items), np.float32)
    oracle[first.ground_truths["ood@2"].users, first.ground_truths["ood@2"].items] = 1
    assert first(lambda users: oracle[users])["ood@2"] == pytest.approx(1)
