import pytest

from shiftrec.common.errors import ShiftrecError


def test_only_uniform_sample_updates_uniform_table(
    build_model, sample_batch, find_updated_parameters
):
    model = build_model("mf+cause", tie=0)
    assert "ranking.uniform_table" in find_updated_parameters(
        model.compute_loss(sample_batch(model)), model
    )
    model.ranking.uniform.zero_()
    loss = model.compute_loss(sample_batch(model))
    assert loss.isfinite()
    assert "ranking.uniform_table" not in find_updated_parameters(loss, model)


def test_distance_between_tables_decreases_with_discrepancy_weight(build_fitted_model):
    models = [build_fitted_model("mf+cause", tie=tie, epochs=100, dim=4) for tie in (0, 0.003, 1)]
    distances = [(model.table[9:] - model.ranking.uniform_table).abs().sum() for model in models]
    assert distances[0] > distances[1] > distances[2]


def test_init_raises_for_empty_uniform_sample(build_model):
    with pytest.raises(ShiftrecError, match=r"uniform_share=0\.001 selects 0 of"):
        build_model("mf+cause", uniform_share=0.001)
