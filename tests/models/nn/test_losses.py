from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import softplus
from torch.testing import assert_close

from shiftrec.models.nn.losses import compute_bpr_loss


@pytest.mark.parametrize("scale", [1.0, 200.0])
def test_compute_bpr_loss_equals_softplus_for_grouped_batch(build_model, sample_batch, scale):
    batch = sample_batch(build_model("mf"))
    pairs = batch.positives
    positive = (scale * torch.randn(len(pairs.items))).requires_grad_()
    negative = (scale * torch.randn(batch.negatives.shape)).requires_grad_()
    expected = pairs.weights @ softplus(negative[pairs.groups] - positive[:, None]).mean(1)
    actual = compute_bpr_loss(positive, negative, pairs)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(loss, (positive, negative)) for loss in (actual, expected)))


def test_compute_bpr_loss_differentiates_transposed_negative_scores():
    positive, transposed = torch.randn(6), torch.randn(4, 2, requires_grad=True)
    groups, weights = torch.tensor([0, 0, 0, 1, 1, 1]), torch.full((6,), 1 / 6)
    pairs = SimpleNamespace(offsets=torch.tensor([0, 3, 6]), groups=groups, weights=weights)
    expected = softplus(transposed.T[groups] - positive[:, None]).mean()
    actual = compute_bpr_loss(positive, transposed.T, pairs)
    assert_close(*(torch.autograd.grad(loss, transposed) for loss in (actual, expected)))
