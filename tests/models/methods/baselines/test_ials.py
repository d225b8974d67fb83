import torch
from torch.testing import assert_close


def test_solve_row_factors_minimizes_dense_objective(build_model, small_data):
    model = build_model("ials", dim=3, unobserved=0.2, ridge=0.05)
    matrix = torch.tensor(small_data.matrix.toarray())

    def compute_objective(users, items):
        scores = users @ items.T
        penalty = (matrix.sum(1) + 0.2 * 11) @ users.square().sum(1)
        penalty = penalty + (matrix.sum(0) + 0.2 * 9) @ items.square().sum(1)
        return (matrix * (scores - 1) ** 2 + 0.2 * scores**2).sum() + 0.05 * penalty

    users, items = torch.randn(9, 3), torch.randn(11, 3)
    objectives = [compute_objective(users, items)]
    for _ in range(3):
        users = model.solve_row_factors(small_data.matrix, items).requires_grad_()
        objectives.append(compute_objective(users, items))
        assert torch.autograd.grad(objectives[-1], users)[0].abs().max() < 1e-4
        items = model.solve_row_factors(small_data.matrix.T.tocsr(), users.detach())
        objectives.append(compute_objective(users, items))
    assert objectives == sorted(objectives, reverse=True)

    is_observed = matrix[0] > 0
    ridge = (0.05 * (is_observed.sum() + 2.2)).sqrt() * torch.eye(3)
    design = torch.cat([items[is_observed], 0.2**0.5 * items, ridge])
    targets = (torch.arange(len(design)) < is_observed.sum()).float()[:, None]
    expected = torch.linalg.lstsq(design, targets).solution[:, 0]
    actual = model.solve_row_factors(small_data.matrix, items)[0]
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)
