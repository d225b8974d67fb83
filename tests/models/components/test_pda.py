import numpy as np
import pytest
from numpy.testing import assert_array_equal


def test_pd_and_pda_rankings_are_equal_for_zero_power(build_fitted_model, compute_scores):
    models = [build_fitted_model(f"mf+{name}", power=0, epochs=5) for name in ("pd", "pda")]
    assert_array_equal(*(compute_scores(model).argsort(1) for model in models))


@pytest.mark.parametrize(("name", "increases"), [("pd", False), ("pda", True)])
def test_scores_increase_with_popularity_only_for_pda(build_model, compute_scores, name, increases):
    model = build_model(f"mf+{name}")
    model.ranking.popularity[:, 0] = 0.1
    initial_scores = compute_scores(model)[:, 0]
    model.ranking.popularity[:, 0] = 0.9
    assert (compute_scores(model)[:, 0] > initial_scores).tolist() == [increases] * 9


def test_predict_popularity_equals_manual_calculation(build_model, build_data_from_matrix):
    """The items' counts are (2, 1, 0) in the first period and (0, 1, 2) in the second."""
    data = build_data_from_matrix([[1, 1, 0], [1, 0, 1], [0, 1, 1]], times=np.arange(1.0, 7))
    popularity = build_model("mf+pda", data, periods=2).ranking.predict_popularity()
    assert popularity.tolist() == pytest.approx([0.001, 0.5, 1])
