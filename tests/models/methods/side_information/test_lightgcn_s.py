from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close


def test_encode_equals_manual_calculation_for_two_linked_users(build_model, build_data_from_matrix):
    data = build_data_from_matrix([[1], [0]], social=np.array([[0, 1], [1, 0]]))
    model = build_model("lightgcn-s", data, dim=1, layers=1)
    model.table.data = torch.tensor([[1.0], [2.0], [3.0]])
    assert model.encode()[:, 0].tolist() == pytest.approx([2.2678, 1.3536, 1.8536], abs=1e-4)
    gated = model.encode_gated(torch.full((2,), 0.5))[:, 0]
    assert gated.tolist() == pytest.approx([1.9142, 1.1768, 1.8536], abs=1e-4)


def test_model_equals_lightgcn_without_links(build_model, community_data, sample_batch):
    data = replace(community_data, social=np.zeros((2, 0), int))
    models = [build_model(name, data, init=0.1, l2=0.01) for name in ("lightgcn-s", "lightgcn")]
    batch = sample_batch(models[0])
    assert_close(*(model.encode() for model in models))
    assert_close(*(torch.autograd.grad(model.compute_loss(batch), model.table) for model in models))
