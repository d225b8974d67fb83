import torch
from numpy.testing import assert_array_equal
from torch.testing import assert_close

from shiftrec.models import fit_model


def test_loss_increases_with_margin_from_sampled_softmax(build_model, sample_batch):
    model = build_model("mf+bc", rivals="uniform", dim=4)
    batch = sample_batch(model)

    def compute_loss(margin):
        return model.ranking.compute_softmax_loss(model.table, batch, 0.2, margin)

    assert_close(compute_loss(torch.zeros(())), compute_loss(None))
    losses = [compute_loss(margin) for margin in torch.linspace(0, 4, 9)]
    assert losses == sorted(losses)


def test_compute_margins_depends_only_on_degrees(build_model, small_data):
    users, items = torch.cartesian_prod(torch.arange(9), torch.arange(11)).T
    margins = build_model("mf+bc").ranking.compute_margins(users, items + 9).tolist()
    degrees = list(zip(small_data.user_degrees[users], small_data.item_degrees[items], strict=True))
    assert len(set(zip(degrees, margins, strict=True))) == len(set(degrees)) == len(set(margins))


def test_bias_extractor_trains_only_in_first_stage_and_does_not_change_scores(
    build_model, compute_scores
):
    initial, pretrained, trained = (build_model("mf+bc", epochs=20) for _ in range(3))
    fit_model(pretrained, stop_step=2)
    fit_model(trained)
    assert not torch.equal(initial.ranking.degree_table, pretrained.ranking.degree_table)
    assert torch.equal(trained.ranking.degree_table, pretrained.ranking.degree_table)
    assert_array_equal(compute_scores(pretrained), compute_scores(initial))
