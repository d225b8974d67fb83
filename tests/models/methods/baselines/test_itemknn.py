import numpy as np
from numpy.testing import assert_allclose

from shiftrec.common import progress
from shiftrec.models.methods.baselines import itemknn


def test_similarity_is_one_for_identical_items_and_zero_for_disjoint_items(
    build_fitted_model, build_data_from_matrix
):
    data = build_data_from_matrix([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    model = build_fitted_model("itemknn", data, shrinkage=0, asymmetry=0.5)
    expected = [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert_allclose(model.build_similarity_matrix().toarray(), expected, atol=1e-6)


def test_solve_keeps_largest_similarities_of_each_column_across_blocks(
    build_fitted_model, small_data, compute_scores, monkeypatch
):
    monkeypatch.setattr(itemknn, "BLOCK_SIZE", 4)
    matrix, degrees = small_data.matrix.toarray(), small_data.item_degrees
    dense = matrix.T @ matrix / (np.outer(degrees**0.3, degrees**0.7) + 2) * (1 - np.eye(11))
    model = build_fitted_model("itemknn", neighbours=3, shrinkage=2, asymmetry=0.3)
    weights = model.build_similarity_matrix().toarray()
    assert_allclose(weights[weights > 0], dense[weights > 0], rtol=1e-6)
    assert_allclose(np.sort(weights, 0)[-3:], np.sort(dense, 0)[-3:], rtol=1e-6)
    assert (weights > 0).sum(0).max() == 3
    assert_allclose(compute_scores(model), matrix @ weights, rtol=1e-6)


def test_solve_logs_progress_when_slow(build_fitted_model, monkeypatch, caplog):
    monkeypatch.setattr(progress, "FIRST_DELAY_SECONDS", 0)
    monkeypatch.setattr(itemknn, "BLOCK_SIZE", 2)
    build_fitted_model("itemknn")
    assert "ItemKNN, blocks of items: 1 of" in caplog.text
