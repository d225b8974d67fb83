from scipy.stats import spearmanr
from torch.testing import assert_close


def test_loss_gates_each_pair_by_its_own_user_and_item(build_model, sample_batch):
    model = build_model("mf+macr", batch_size=5, negatives=1, item_weight=0, user_weight=0, init=1)
    batch, (user_head, item_head) = sample_batch(model), model.ranking.heads
    users, items = (model.table[nodes] for nodes in batch.pairs)
    logits = (users * items).sum(1) * (users @ user_head).sigmoid() * (items @ item_head).sigmoid()
    expected = -(logits[:5].sigmoid().log() + (-logits[5:]).sigmoid().log()).mean()
    assert_close(model.ranking(model.table, batch), expected)


def test_strength_changes_scores_but_not_loss(build_model, sample_batch, compute_scores):
    unadjusted, adjusted = (build_model("mf+macr", strength=strength) for strength in (0, 1e4))
    batch = sample_batch(unadjusted)
    assert unadjusted.compute_loss(batch) == adjusted.compute_loss(batch)
    order = adjusted.ranking.compute_direct_effects(adjusted.table)[9:].argsort().tolist()
    assert (-compute_scores(adjusted)).argsort(1).tolist() == [order] * 9
    assert (-compute_scores(unadjusted)).argsort(1).tolist() != [order] * 9


def test_item_effects_correlate_with_popularity_after_training(
    build_fitted_model, simulated_data, compute_scores
):
    model = build_fitted_model("mf+macr", simulated_data, epochs=150)
    degrees, effects = (
        simulated_data.item_degrees,
        model.ranking.compute_direct_effects(model.table),
    )
    assert spearmanr(effects.detach()[simulated_data.n_users :], degrees)[0] > 0.3
    top_items = [(-compute_scores(model, strength)).argsort(1)[:, :20] for strength in (0, 10)]
    assert degrees[top_items[1]].mean() < degrees[top_items[0]].mean()
