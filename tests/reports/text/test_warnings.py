from shiftrec.reports.text.warnings import collect_warnings


def test_warning_names_unequal_trial_counts_of_tunable_models(
    study, load_comparison, capture_summary
):
    split = study.add_split()
    study.add_runs(split, "a", trials=20).add_runs(split, "pop", tunable=False)
    assert "Warning" not in capture_summary(study.write_index())
    directory = study.add_runs(split, "b", trials=1).write_index()
    assert "unequal numbers of tuning trials: 1 for b; 20 for a." in capture_summary(directory)
    assert list(load_comparison(directory).compute_costs()["trials"]) == [0, 20, 1]


def test_warning_names_unequal_validation_metrics_except_for_external_runs(study, load_comparison):
    split = study.add_split()
    study.add_runs(split, "a", validation_metric="recall@10").add_runs(split, "other", outside=True)
    assert collect_warnings([load_comparison(study.write_index())]) == []
    assert collect_warnings([load_comparison(study.add_runs(split, "b").write_index())]) == [
        "shop, popularity shift: unequal validation metrics: NDCG@20 for b; Recall@10 for a."
    ]


def test_warning_counts_runs_with_problem(study, load_comparison):
    study.add_runs(
        study.add_split(), "SimGCL", seeds=(0, 1), problems={"iid": ["first checkpoint"]}
    )
    assert collect_warnings([load_comparison(study.write_index())]) == [
        "shop, popularity shift: under iid selection, 2 of 2 runs of SimGCL peaked at the first "
        "checkpoint."
    ]
