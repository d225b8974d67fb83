import numpy as np
import pytest
from scipy import stats

from shiftrec.common.errors import DamagedFileError, ShiftrecError
from shiftrec.common.records import StudyIndex

NOVELTY = {"novelty": {"display": "Novelty", "kind": "accuracy"}}


@pytest.fixture(scope="module")
def user_scores():
    """Per-user scores by model and test kind. All models have the same IID scores."""
    rng = np.random.default_rng(0)
    user_effects = rng.random(120)
    return {
        name: {"iid": user_effects + 0.1, "ood": user_effects / 2 + gain + rng.normal(0, 0.05, 120)}
        for name, gain in (("lightgcn", 0), ("a", 0.02), ("b", 0.01))
    }


@pytest.mark.parametrize("metric", ["recall@20", "novelty@20", "novelty"])
def test_tests_equal_holm_adjusted_t_tests_when_users_are_shuffled(
    study, load_comparison, user_scores, metric
):
    split = study.add_split()
    for name, scores in user_scores.items():
        study.add_runs(split, name, extra_metrics={metric: scores}, metrics=NOVELTY)
    tests = load_comparison(study.write_index(), metric=metric).inference.tests.set_index("model")
    baseline = user_scores["lightgcn"]
    raw = {name: stats.ttest_rel(user_scores[name]["ood"], baseline["ood"]).pvalue for name in "ab"}
    first, second = sorted(raw, key=raw.get)
    assert tests.at[first, "gain_p"] == pytest.approx(2 * raw[first])
    assert tests.at[second, "gain_p"] == pytest.approx(max(raw[second], 2 * raw[first]))
    expected_gap = -tests.at["a", "gain"] / baseline["iid"].mean()
    assert tests.at["a", "drop_gap"] == pytest.approx(expected_gap)


def test_drop_interval_equals_that_of_recall_for_plugin_metric_with_equal_values(
    study, load_comparison, user_scores
):
    scores = user_scores["a"]
    options = {"recalls": scores, "extra_metrics": {"novelty@20": scores}, "metrics": NOVELTY}
    directory = study.add_runs(study.add_split(), "mf", **options).write_index()
    summary = load_comparison(directory, metric="Novelty@20").summary()
    assert summary["drop"].item() == pytest.approx(1 - scores["ood"].mean() / scores["iid"].mean())
    assert summary["low"].item() < summary["drop"].item() < summary["high"].item()
    assert summary.equals(load_comparison(directory).summary())


def test_inference_raises_when_runs_have_different_users(
    create_study, two_model_results, load_comparison
):
    other = create_study("other", user_count=119)
    directories = [two_model_results, other.add_runs(other.add_split(), "mf").write_index()]
    with pytest.raises(ShiftrecError, match=r"119 users .* 120 users .* cannot be paired"):
        load_comparison(directories).summary()


def test_inference_names_file_when_per_user_scores_are_damaged(study, load_comparison):
    directory = study.add_runs(study.add_split(), "mf").write_index()
    (directory / "runs/run-0/per_user.parquet").write_text("truncated")
    with pytest.raises(DamagedFileError, match=r"Cannot read .*per_user"):
        load_comparison(directory).summary()


@pytest.mark.parametrize(
    ("declared", "primary"), [([], {"a"}), (["pop"], {"MostPop"}), (["absent"], set())]
)
def test_holm_family_is_primary_comparisons(study, load_comparison, user_scores, declared, primary):
    split, sources = study.add_split(), {"lightgcn": "lightgcn", "a": "a", "pop": "b"}
    for label, name in sources.items():
        study.add_runs(
            split, label, recalls=user_scores[name], display={"pop": "MostPop"}.get(label, label)
        )
    index = StudyIndex.read_file(path := study.write_index() / "study.json")
    index.model_copy(update={"primary_comparisons": declared}).write_file(path)
    tests = load_comparison(path.parent).get_tests("recall@20").set_index("model")
    baseline = user_scores["lightgcn"]["ood"]
    raw = {
        display: stats.ttest_rel(user_scores[name]["ood"], baseline).pvalue
        for display, name in {"a": "a", "MostPop": "b"}.items()
    }
    over_all = {name: max(2 * min(raw.values()), p_value) for name, p_value in raw.items()}
    expected = {name: (raw if name in primary else over_all)[name] for name in raw}
    assert tests["gain_p"].to_dict() == pytest.approx(expected)
    assert set(tests.query("is_primary").index) == primary
    level = 0.05 / (1 if "a" in primary else 2)
    quantiles = stats.t.ppf([1 - level / 2, 0.8], len(baseline) - 1)
    expected_gain = quantiles.sum() * stats.sem(user_scores["a"]["ood"] - baseline)
    assert tests.at["a", "detectable_gain"] == pytest.approx(expected_gain)
