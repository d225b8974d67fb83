import pytest
from numpy.testing import assert_allclose
from torch.testing import assert_close

from shiftrec.benchmark import run
from shiftrec.splits import simulate


def test_encode_equals_mean_of_dense_layers(build_model, small_data, build_dense_adjacency):
    model, adjacency = build_model("lightgcn", layers=3, dim=5), build_dense_adjacency(small_data)
    expected = sum(adjacency.matrix_power(power) @ model.table for power in range(4)) / 4
    assert_close(model.encode(), expected)
    assert sum(parameter.numel() for parameter in model.parameters()) == 20 * 5


@pytest.mark.parametrize("settings", [{}, {"epochs": 200}])
def test_ndcg_exceeds_popularity_on_small_dataset(settings):
    results = run(simulate(n_users=300, n_items=300), models="lightgcn,pop", set=settings)
    unmatched = results.query("metric == 'ndcg@20' and not matched and selection == 'iid'")
    scores = unmatched.set_index("model")["value"]
    assert scores["lightgcn"] > 1.6 * scores["pop"]


def test_scores_equal_mf_without_layers(build_fitted_model, compute_scores):
    settings = {"epochs": 5, "lr": 0.01, "l2": 0.01, "init": 0.03, "smoothing": 0}
    settings |= {"schedule": "cosine", "beta1": 0.9, "beta2": 0.9}
    assert_allclose(
        compute_scores(build_fitted_model("lightgcn", layers=0, **settings)),
        compute_scores(build_fitted_model("mf", **settings)),
    )
