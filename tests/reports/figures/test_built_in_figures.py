"""The values that each built-in figure draws, from stored results to the artists."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from shiftrec.common.errors import ShiftrecError
from shiftrec.reports import figures

MINUS = "\N{MINUS SIGN}"


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def get_legend_texts(ax):
    return get_texts(ax.get_legend().get_texts())


def get_points(lines):
    return [line.get_xydata() for line in lines]


def get_segments(ax):
    return [segment for lines in ax.collections for segment in lines.get_segments()]


def add_two_models(study, split):
    """Add "a" with IID 0.4 and OOD 0.1 in two seeds, and "b+logpop" with IID 0.3 and OOD 0.2."""
    for seed, offset in enumerate((-0.02, 0.02)):
        recalls = {"iid": 0.4 + offset, "ood": 0.1 + offset / 2}
        study.add_runs(split, "a", 0.3, 0.3, [seed], recalls=recalls, diagnostic_files=True)
    options = {"recalls": {"iid": 0.3, "ood": 0.2}, "variant_of": "a", "diagnostic_files": True}
    return study.add_runs(split, "b+logpop", 0.2, 0.6, **options)


@pytest.fixture(scope="module")
def directory(create_study):
    study = create_study()
    return add_two_models(study, study.add_split(shift="temporal")).write_index()


@pytest.fixture
def ax():
    return Figure().subplots()


def test_bars_figure_draws_scores_in_rank_order(directory, plot_chart):
    _, ax = plot_chart(directory, "bars")
    assert_allclose([bar.get_width() for bar in ax.patches], [0.3, 0.4, 0.2, 0.1])
    assert get_texts(ax.get_yticklabels()) == ["b+logpop", "a"]
    assert get_texts(ax.texts) == ["33.3%", "75.0%", "Drop"]


def test_plot_bars_omits_error_bar_for_one_seed(ax):
    scores = {"iid": [0.4, 0.2], "iid_sd": [0.01, None], "ood": [0.3, 0.22], "ood_sd": [0.02, None]}
    figures.plot_bars(pd.DataFrame(scores).assign(model=["$a_1$", "β"], drop=[0.25, -0.1]), ax)
    assert [bar.get_width() for bar in ax.patches] == [0.4, 0.2, 0.3, 0.22]
    assert get_texts(ax.texts) == ["25.0%", f"{MINUS}10.0%", "Drop"]
    assert_allclose([segment[:, 0] for segment in get_segments(ax)], [[0.39, 0.41], [0.28, 0.32]])
    assert ax.get_yticklabels()[0].get_text() == r"\$a_1\$"


def test_severity_figure_draws_stored_drops_and_published_drop(study, plot_chart):
    directory = study.add_runs(study.add_split("yelp2018"), "lightgcn").write_index()
    stored = pd.read_parquet(directory / "results.parquet").query(
        "metric == 'recall@20' and matched"
    )
    scores = stored.pivot(index="severity", columns="test", values="value")
    _, ax = plot_chart(directory, "severity")
    line, _, published_line, primary_line = ax.lines
    assert_allclose(line.get_xydata().T, [[0, 0.5, 1], 1 - scores["ood"] / scores["iid"]])
    assert (published_line.get_ydata()[0], primary_line.get_xdata()[0]) == (0.2903, 0.5)
    label = "LightGCN {iid:.3f}→{ood:.3f}".format(**scores.loc[0.5])
    assert get_legend_texts(ax) == [label, "Published: 29.03%"]


def test_plot_severity_draws_interval_band_and_scores_at_highest_severity(ax):
    frame = pd.DataFrame({"severity": [1, 0], "ood": [0.2, 0.4], "drop": [0.5, 0.0]})
    figures.plot_severity(frame.assign(model="a", iid=0.4, low=[0.4, -0.1], high=[0.7, 0.1]), ax)
    assert_allclose(ax.lines[0].get_xydata(), [[0, 0], [1, 0.5]])
    vertices = set(map(tuple, ax.collections[0].get_paths()[0].vertices))
    assert vertices == {(0, -0.1), (0, 0.1), (1, 0.4), (1, 0.7)}
    assert get_legend_texts(ax) == ["a 0.400→0.200"]


def test_scatter_figure_draws_scores_sweep_and_diagonal(directory, plot_chart):
    chart, ax = plot_chart(directory, "scatter")
    *points, sweep, diagonal = ax.lines
    assert_allclose(get_points(points), [[[0.3, 0.2]], [[0.4, 0.1]]])
    expected = [[0.2, 0.08], [0.19375, 0.1025], [0.175, 0.1], [0.1, 0.02]]
    assert_allclose(sweep.get_xydata(), expected)
    assert diagonal.get_slope() == 1 and diagonal.get_xy1() == pytest.approx((0.25, 0.25))
    assert "sweeps the strength" in chart.caption


def test_ranks_figure_joins_iid_rank_to_ood_rank(directory, plot_chart):
    _, ax = plot_chart(directory, "ranks")
    assert [list(line.get_ydata()) for line in ax.lines] == [[2, 1], [1, 2]]
    assert get_texts(ax.texts) == ["b+logpop  2", "1  b+logpop", "a  1", "2  a"]


def test_plot_ranks_gives_tied_models_equal_rank_and_separate_rows(ax):
    figures.plot_ranks(
        pd.DataFrame({"model": ["a", "b"], "iid": [0.3, 0.3], "ood": [0.1, 0.2]}), ax
    )
    assert [list(line.get_ydata()) for line in ax.lines] == [[1, 2], [2, 1]]
    assert get_texts(ax.texts) == ["a  1", "2  a", "b  1", "1  b"]


@pytest.mark.parametrize(
    "name, groups",
    [("item-popularity", ["tail", "middle", "head"]), ("user-activity", ["low", "mid", "high"])],
)
def test_groups_figure_draws_ood_score_per_group(directory, plot_chart, name, groups):
    _, ax = plot_chart(directory, name)
    expected = [[0.16, 0.12, 0.08], [0.27, 0.24, 0.21]]
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert get_texts(ax.get_xticklabels()) == groups


def test_plot_groups_averages_stored_groups_over_seeds(directory, load_comparison, ax):
    groups = load_comparison(directory, models="a").stored("groups")
    figures.plot_groups(groups, ax)
    assert ax.lines[0].get_ydata() == pytest.approx([0.27, 0.24, 0.21])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Item popularity", "OOD Recall@20")
    with pytest.raises(ShiftrecError, match="several rows for one model"):
        figures.plot_groups(groups.drop(columns="by"), ax)


def test_time_figure_draws_drop_per_bin(directory, plot_chart):
    _, ax = plot_chart(directory, "time")
    expected = [[0.2, 0.4, 0.6, 0.8], [0.1, 0.2, 0.3, 0.4]]
    assert_allclose([line.get_ydata() for line in ax.lines[:2]], expected)
    assert get_texts(ax.get_xticklabels()) == ["0-30 d", "30-90 d", "90-365 d", "over 365 d"]
    assert get_legend_texts(ax) == ["b+logpop 0.300→0.200", "a 0.400→0.100"]


@pytest.mark.parametrize("name, x_values", [("bias", [240, 120]), ("cost", [5, 10])])
def test_bias_and_cost_figures_draw_ood_score_per_model(directory, plot_chart, name, x_values):
    _, ax = plot_chart(directory, name)
    assert_allclose(np.concatenate(get_points(ax.lines)).T, [x_values, [0.2, 0.1]])
    assert (get_legend_texts(ax), ax.get_ylabel()) == (["b+logpop", "a"], "OOD Recall@20")


def test_plot_cost_clips_short_times_and_omits_unknown_ones(ax):
    frame = pd.DataFrame({"model": list("abc"), "fit_seconds": [0, None, 3], "value": [1, 2, 3]})
    figures.plot_cost(frame, ax)
    assert_allclose(get_points(ax.lines), [[[0.01, 1]], [[3, 3]]])


def test_ablation_figure_draws_variants_after_reference(directory, plot_chart):
    _, ax = plot_chart(directory, "ablation-1")
    *markers, reference_line = ax.lines
    assert_allclose(np.concatenate(get_points(markers)), [[0.4, 0], [0.1, 0], [0.3, 1], [0.2, 1]])
    assert reference_line.get_xdata()[0] == pytest.approx(0.1)
    error_bars = [segment[:, 0] for segment in get_segments(ax)[2:]]
    assert_allclose(error_bars, [[0.3717, 0.4283], [0.0859, 0.1141]], atol=1e-4)


def test_ablation_figure_uses_baseline_as_reference_instead_of_best_variant(study, plot_chart):
    split = study.add_split()
    for name, score in {"best": 0.5, "full": 0.3, "worst": 0.1}.items():
        study.add_runs(split, name, score, variant_of="lightgcn")
    chart, _ = plot_chart(study.write_index(), "ablation-1", baseline="full")
    assert list(chart.frame["model"]) == ["full", "best", "worst"]


def test_training_figure_draws_first_seed_and_names_validation_metric(
    study, plot_chart, load_comparison, ax
):
    split, options = study.add_split(), {"diagnostic_files": True, "validation_metric": "hit@5"}
    study.add_runs(split, "a", 0.3, **options).add_runs(split, "a", 0.1, seeds=[1], **options)
    directory = study.write_index()
    figures.plot_training(load_comparison(directory).stored("curve"), ax)
    expected = [[step, 0.3 * step / (step + 20)] for step in range(10, 210, 10)]
    for axes in (ax, plot_chart(directory, "training")[1]):
        assert_allclose(get_points(axes.lines), [expected])
        assert axes.get_ylabel() == "IID validation Hit rate@5"


def test_training_figure_names_each_model_when_validation_metrics_differ(study, plot_chart):
    split = study.add_split()
    study.add_runs(split, "a", diagnostic_files=True, validation_metric="recall@10")
    study.add_runs(split, "b", diagnostic_files=True)
    chart, ax = plot_chart(study.write_index(), "training")
    assert ax.get_ylabel() == "IID validation score"
    assert "IID validation NDCG@20 for b; IID validation Recall@10 for a." in chart.caption


def test_training_figure_draws_loss_without_validation(create_study, plot_chart):
    study = create_study(selection="last")
    study.add_runs(study.add_split(), "a", diagnostic_files=True)
    _, ax = plot_chart(study.write_index(), "training")
    assert_allclose(ax.lines[0].get_ydata(), 9 / np.arange(10, 210, 10))
    assert ax.get_ylabel() == "Training loss"


def test_plot_shift_accumulates_interactions_by_item_degree(ax):
    counts = {"train": [8, 1, 1, 0], "test_iid": [3, 1, 0, 0], "test_ood": [1, 1, 2, 5]}
    figures.plot_shift(pd.DataFrame(counts), ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.2, 1], [0.25, 1], [0.75, 1]]
    assert list(ax.lines[0].get_xdata()) == [1, 8]


def test_heatmap_figure_shades_ood_score_relative_to_best_per_split(study, plot_chart):
    add_two_models(study, study.add_split("shop"))
    study.add_runs(study.add_split("films"), "a", recalls={"iid": 0.5, "ood": 0.05})
    _, ax = plot_chart(study.write_index(), "heatmap")
    assert_allclose(ax.collections[0].get_array().filled(np.nan), [[1, np.nan], [0.5, 1]])
    assert get_texts(ax.get_yticklabels()) == ["b+logpop", "a"]
    assert get_texts(ax.texts) == [
        "0.3000 → 0.2000\n(33.3%)",
        "0.4000 → 0.1000\n(75.0%)",
        "0.5000 → 0.0500\n(90.0%)",
    ]


def test_noise_figure_draws_ood_score_against_noise_fraction(study, plot_chart):
    noisy = study.add_split(noise="interactions=0.2", fingerprint="noisy")
    study.add_runs(noisy, "a", recalls={"iid": 0.3, "ood": 0.05})
    _, ax = plot_chart(add_two_models(study, study.add_split()).write_index(), "interactions-1")
    assert get_legend_texts(ax) == ["b+logpop", "a"]
    assert_allclose(ax.lines[0].get_xydata(), [[0, 0.2]])
    assert_allclose(ax.lines[1].get_xydata(), [[0, 0.1], [0.2, 0.05]])
    error_bars = [segment for segment in get_segments(ax) if len(segment) == 2]
    assert_allclose(error_bars, [[[0, 0.0859], [0, 0.1141]]], atol=1e-4)
