import pytest

from shiftrec.reports.tables.builders import build_comparison_tables, build_scores_table


def get_table(comparison, name):
    return next(table for table in build_comparison_tables(comparison) if table.name == name)


def get_texts(table):
    return {column.title: [cell.text for cell in column.cells] for column in table.columns}


def test_scores_table_ranks_scores_but_not_drops(study, load_comparison):
    split = study.add_split()
    for name, ood in {"a": 0.3, "b": 0.3, "c": 0.2, "d": 0.1}.items():
        study.add_runs(split, name, recalls={"iid": 0.6 - ood, "ood": ood})
    columns = build_scores_table(load_comparison(study.write_index()), ["recall@20"]).columns
    ranks = {column.title: [cell.rank for cell in column.cells] for column in columns}
    assert (ranks["OOD"], ranks["IID"]) == ([1, 1, 2, 0], [0, 0, 2, 1])
    assert ranks["Drop %"] == [0] * 4
    assert not any(cell.std for column in columns for cell in column.cells)


@pytest.mark.parametrize(
    "kind, table_name", [("accuracy", "accuracy"), ("debiased", "debiased"), ("list", "lists")]
)
def test_metrics_table_shows_unranked_plugin_metric_when_one_model_lacks_it(
    study, load_comparison, kind, table_name
):
    split, descriptors = study.add_split(), {"mine": {"display": "My metric", "kind": kind}}
    for name, score in {"a": 0.4, "b": 0.3}.items():
        values = {"mine@20": {"iid": 0.9, "ood": score / 2}}
        study.add_runs(split, name, score, extra_metrics=values, metrics=descriptors)
    table = get_table(load_comparison(study.add_runs(split, "c", 0.1).write_index()), table_name)
    assert get_texts(table)["My metric@20"] == ["0.2000", "0.1500", "n/a"]
    assert [cell.rank for cell in table.columns[-1].cells] == [0, 0, 0]
    assert "Only some runs have My metric@20" in table.caption


def test_metrics_table_qualifies_plugin_metric_with_built_in_display_name(study, load_comparison):
    study.add_runs(
        study.add_split(),
        "a",
        recalls={"iid": 0.4, "ood": 0.3},
        extra_metrics={"mine@20": {"iid": 0.9, "ood": 0.8}},
        metrics={"mine": {"display": "Recall", "kind": "accuracy"}},
    )
    texts = get_texts(get_table(load_comparison(study.write_index()), "accuracy"))
    assert (texts["Recall@20"], texts["Recall (mine)@20"]) == (["0.3000"], ["0.8000"])


def test_cost_table_shows_medians_of_recorded_costs_only(study, load_comparison):
    split = study.add_split()
    study.add_runs(split, "old", 0.1)
    texts = get_texts(get_table(load_comparison(study.write_index()), "cost"))
    assert list(texts) == ["Model", "Seeds", "Tuning trials", "Steps", "Training (s)"]
    for seed, factor in enumerate([10, 1, 2]):
        costs = {"inference_seconds": factor / 8, "peak_memory_bytes": factor * 600 * 2**20}
        study.add_runs(split, "new", seeds=[seed], parameter_count=12345, **costs)
    texts = get_texts(get_table(load_comparison(study.write_index()), "cost"))
    assert texts["Parameters"] == ["12,345", "n/a"]
    assert texts["Inference (s)"] == ["0.25", "n/a"]
    assert texts["Peak memory (MiB)"] == ["1,200", "n/a"]
