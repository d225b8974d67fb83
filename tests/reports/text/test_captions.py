from shiftrec.common.records import PROBLEMS
from shiftrec.reports.text.captions import PROBLEM_PREDICATES, describe_setup, summarize_problems


def test_describe_setup_states_sizes_selection_and_seeds(
    two_model_results, load_comparison, capture_summary
):
    caption = describe_setup(load_comparison(two_model_results))
    assert caption == (
        "shop, popularity shift, primary severity 0.5. Selection criterion iid: selected on IID "
        "validation data. Mean of 2 seeds (1 for Most popular). 120 users and 80 items; 7,000 "
        "training and 1,000 validation interactions; 2,000 IID and 2,000 OOD test interactions of "
        "120 matched users, 46.0% of OOD interactions scored."
    )
    assert caption in capture_summary(two_model_results)


def test_describe_setup_states_external_predictions_and_draws(study, capture_summary):
    split = study.add_split()
    study.add_runs(split, "mine", outside=True, recipe=None, fit_seconds=None)
    output = capture_summary(study.add_runs(split, "mf", draws=30).write_index())
    assert "as declared: mine." in output and "up to 30 draws" in output and "recipes" not in output


def test_summarize_problems_names_models_per_problem(study, load_comparison):
    split = study.add_split()
    study.add_runs(split, "a", 0.4, problems={"iid": ["unconverged"]})
    study.add_runs(split, "b", 0.2, problems={"iid": ["unconverged"]})
    comparison = load_comparison(study.add_runs(split, "c", status="failed").write_index())
    expected = "Runs of a and b did not converge. Runs of c failed."
    assert summarize_problems([comparison]) == expected


def test_problem_predicates_cover_all_problems():
    assert PROBLEM_PREDICATES.keys() == PROBLEMS.keys()
