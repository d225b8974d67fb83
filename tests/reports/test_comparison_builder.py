import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.reports import compare, load_results


def build_plugin_fields(kind="accuracy", iid=0.5, ood=0.25):
    return {
        "extra_metrics": {"novelty@20": {"iid": iid, "ood": ood}},
        "metrics": {"novelty": {"display": "Novelty", "kind": kind}},
    }


def test_compare_returns_one_comparison_per_selection(study, capture_summary):
    directory = study.add_runs(study.add_split(), "mf", selections=["iid", "ood"]).write_index()
    results = load_results(directory)
    stored = results.scores.query("metric == 'recall@20' and severity == 0.5 and test == 'ood'")
    scores = {
        comparison.selection: comparison.get_scores()["ood"][0] for comparison in compare(results)
    }
    assert scores == dict(zip(stored["selection"], stored["value"], strict=True))
    assert "ood selection" not in capture_summary(directory)
    assert "ood selection" in capture_summary(directory, selection="ood")


def test_compare_applies_models_metric_and_baseline_ignoring_case(
    two_model_results, load_comparison
):
    assert load_comparison(two_model_results, models="POP, ").ranking == ["Most popular"]
    options = {"metric": "NDCG@20", "baseline": "most popular", "datasets": ["shop"]}
    comparison = load_comparison(two_model_results, **options)
    assert (comparison.metrics, comparison.baseline) == (("ndcg@20",), "Most popular")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"models": ["lightgnc"]}, "Did you mean 'lightgcn'"),
        ({"datasets": "shp"}, "Did you mean 'shop'"),
        ({"metric": "recall@50"}, "Choose from: ndcg@20, recall@20"),
        ({"metric": "popularity@20"}, "accuracy metric"),
        ({"selection": "ood"}, "Choose from: iid"),
        ({"models": "pop", "baseline": "lightgcn"}, "`baseline='lightgcn'` has no run among"),
    ],
)
def test_compare_raises_with_hint_for_invalid_option(two_model_results, options, message):
    with pytest.raises(ShiftrecError, match=message):
        compare(load_results(two_model_results), **options)


def test_compare_ranks_by_plugin_metric_only_when_requested(study, load_comparison):
    split = study.add_split()
    study.add_runs(split, "a", 0.4, **build_plugin_fields(ood=0.1))
    directory = study.add_runs(split, "b", 0.2, **build_plugin_fields(ood=0.3)).write_index()
    assert load_comparison(directory).ranking == ["a", "b"]
    assert load_comparison(directory, metric="novelty@20").ranking == ["b", "a"]


def test_compare_raises_when_one_seed_lacks_primary_metric(study, load_comparison):
    split = study.add_split()
    study.add_runs(split, "a", **build_plugin_fields()).add_runs(
        split, "b", **build_plugin_fields()
    )
    directory = study.add_runs(split, "b", seeds=[1]).write_index()
    with pytest.raises(ShiftrecError, match=r"`metric='novelty@20'` .* missing from runs of b\."):
        load_comparison(directory, metric="novelty@20")
    assert load_comparison(directory, metric="novelty@20", models="a").ranking == ["a"]


@pytest.mark.parametrize("kind", ["debiased", "list"])
def test_compare_raises_when_plugin_metric_is_not_accuracy(study, load_comparison, kind):
    directory = study.add_runs(study.add_split(), "a", **build_plugin_fields(kind)).write_index()
    with pytest.raises(ShiftrecError, match="Unknown accuracy metric"):
        load_comparison(directory, metric="novelty@20")


def test_compare_keeps_copy_with_most_metrics_of_duplicate_run(create_study, load_comparison):
    full, plain = create_study("full"), create_study("plain")
    full.add_runs(full.add_split(), "a", **build_plugin_fields())
    plain.add_runs(plain.add_split(), "a")
    comparison = load_comparison([full.write_index(), plain.write_index()], metric="novelty@20")
    assert comparison.summary()[["iid", "ood", "drop"]].to_numpy().tolist() == [[0.5, 0.25, 0.5]]
