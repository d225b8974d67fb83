import pytest
from numpy.testing import assert_array_equal
from torch.testing import assert_close


def test_scores_equal_lightgcn_for_symmetric_exponent(build_model, compute_scores):
    expected = compute_scores(build_model("lightgcn"))
    assert_array_equal(compute_scores(build_model("lightgcn+adjnorm", r=0.5)), expected)


@pytest.mark.parametrize("r", [0.75, 1.0, 1.5])
def test_propagation_has_degree_power_as_fixed_point(build_model, r):
    propagation = build_model("lightgcn+adjnorm", r=r).get_propagation()
    fixed_point = propagation.degrees[:, None] ** (1 - r)
    assert_close(propagation(fixed_point), fixed_point)
