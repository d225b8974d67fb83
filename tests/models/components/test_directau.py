import pytest
import torch
from torch.nn.functional import normalize

from shiftrec.models.components.directau import compute_uniformity


@pytest.mark.parametrize(("item", "expected"), [([1, 0], 0), ([0, 1], 2), ([-1, 0], 4)])
def test_alignment_equals_squared_distance_of_unit_vectors(
    build_model, sample_batch, item, expected
):
    model = build_model("mf+directau", uniformity=0)
    embeddings = torch.tensor([[3.0, 0]] * 9 + [item] * 11)
    assert model.ranking(embeddings, sample_batch(model)).item() == pytest.approx(
        expected, abs=1e-6
    )


def test_compute_uniformity_equals_formula_for_identical_and_orthogonal_rows():
    assert compute_uniformity(torch.eye(5)[[0, 0, 0]]).item() == pytest.approx(0, abs=1e-6)
    assert compute_uniformity(torch.eye(300)).item() == pytest.approx(-4)


def test_embeddings_collapse_without_uniformity(build_fitted_model):
    model = build_fitted_model("mf+directau", uniformity=0, uniformity_pairs=1, dim=4)
    assert (normalize(model.table) @ normalize(model.table).T).min() > 0.99
