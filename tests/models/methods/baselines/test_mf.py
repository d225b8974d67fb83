from math import log

import numpy as np
import pytest


def test_initial_loss_is_log_two_with_unseen_negatives(build_model, small_data, sample_batch):
    model = build_model("mf", init=1e-4)
    batch = sample_batch(model)
    assert model.compute_loss(batch).item() == pytest.approx(log(2), abs=1e-5)
    users, negatives = batch.positives.group_users[:, None], batch.negatives - 9
    assert not small_data.matrix.toarray()[users, negatives].any()


def test_fitted_model_ranks_own_community_first(
    build_fitted_model, compute_scores, build_data_from_matrix
):
    blocks = np.kron(np.eye(2), np.ones((8, 8)))
    data = build_data_from_matrix(blocks - np.eye(16))
    scores = compute_scores(build_fitted_model("mf", data, dim=2, epochs=200))
    assert (scores.diagonal() > np.where(blocks, -np.inf, scores).max(1)).all()
