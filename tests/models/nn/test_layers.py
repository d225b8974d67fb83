import numpy as np
import pytest
import torch
from scipy.linalg import block_diag
from torch.nn.functional import normalize
from torch.testing import assert_close

from shiftrec.models import resolve_model_spec
from shiftrec.models.nn.layers import apply_dropout, normalize_rows
from shiftrec.models.registry import MODELS


def compute_initial_embeddings(model):
    with torch.no_grad():
        model.solve()
    return model.table.detach()


def test_smooth_embeddings_separates_communities_despite_isolated_pairs(
    build_model, build_data_from_matrix
):
    communities = np.arange(120) % 4
    probabilities = np.where(communities[:, None] == communities, 0.4, 0.02)
    has_edge = np.random.default_rng(0).random(probabilities.shape) < probabilities
    model = build_model("lightgcn", build_data_from_matrix(block_diag(has_edge, np.eye(30))), dim=8)
    mean_norm, table = model.table.norm(dim=1).mean().item(), compute_initial_embeddings(model)
    assert_close(table.norm(dim=1), torch.full((300,), mean_norm))
    cosines = table[:120] @ table[150:270].T / mean_norm**2
    assert cosines[probabilities > 0.1].mean() > cosines[probabilities < 0.1].mean() + 0.3


def test_smooth_embeddings_is_finite_with_fewer_nodes_than_dimensions(build_model):
    assert compute_initial_embeddings(build_model("lightgcn")).isfinite().all()


@pytest.mark.parametrize("name", MODELS)
def test_paper_recipe_uses_no_smoothing_and_default_adam_betas(name):
    settings = resolve_model_spec(name, "paper").settings
    for key, expected in {"smoothing": 0, "beta1": 0.9, "beta2": 0.999}.items():
        assert settings.get(f"{name}.{key}", expected) == expected


def test_apply_dropout_zeroes_given_fraction_and_preserves_mean():
    output = apply_dropout(torch.ones(301, 333), 0.2)
    assert (output == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)
    assert output.unique().tolist() == [0, 1.25]


def test_normalize_rows_equals_torch_and_gives_zero_row_no_gradient():
    rows, output_grad = torch.randn(5, 3, requires_grad=True), torch.randn(5, 3)
    results = normalize_rows(rows), normalize(rows)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result, rows, output_grad) for result in results))
    zeros = torch.zeros(5, 3, requires_grad=True)
    assert not torch.autograd.grad(normalize_rows(zeros), zeros, output_grad)[0].any()
