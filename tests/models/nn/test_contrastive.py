import torch
from torch.testing import assert_close

from shiftrec.models.nn.contrastive import compute_log_partition


def test_compute_log_partition_equals_logsumexp_for_large_logits():
    anchors = (30 * torch.randn(2300, 4, dtype=torch.float64)).requires_grad_()
    keys = torch.randn(1100, 4, dtype=torch.float64, requires_grad=True)
    results = compute_log_partition(anchors, keys), (anchors @ keys.T).logsumexp(1)
    assert_close(*results)
    gradients = [torch.autograd.grad(result.square().sum(), (anchors, keys)) for result in results]
    assert_close(*gradients)
