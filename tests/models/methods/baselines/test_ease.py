from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

from shiftrec.common.errors import ShiftrecError
from shiftrec.models.methods.baselines import ease


def test_weights_equal_ridge_regression_of_each_item(build_fitted_model, small_data, monkeypatch):
    monkeypatch.setattr(ease, "BLOCK_SIZE", 4)
    weights = build_fitted_model("ease", ridge=3).weights.numpy()
    matrix = small_data.matrix.toarray()
    gram, off_diagonal = matrix.T @ matrix, ~np.eye(11, dtype=bool)
    assert not weights.diagonal().any()
    assert_allclose(((gram + 3 * np.eye(11)) @ weights - gram)[off_diagonal], 0, atol=1e-5)
    for item, other_items in enumerate(off_diagonal):
        design = np.vstack([matrix[:, other_items], 3**0.5 * np.eye(10)])
        expected = np.linalg.lstsq(design, np.r_[matrix[:, item], np.zeros(10)])[0]
        assert_allclose(weights[other_items, item], expected, atol=1e-5)


def test_solve_raises_when_memory_is_insufficient(build_fitted_model, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    with pytest.raises(ShiftrecError, match="Use gfcf or itemknn"):
        build_fitted_model("ease")
