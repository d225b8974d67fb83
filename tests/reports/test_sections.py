import pytest

from shiftrec.reports import write_report

pytestmark = pytest.mark.usefixtures("stubbed_rendering")


@pytest.mark.parametrize("figures, expected", [(None, {"bars"}), ("shift", {"bars", "shift"})])
def test_section_has_primary_and_requested_figures_beyond_limit(
    study, monkeypatch, figures, expected
):
    monkeypatch.setattr("shiftrec.reports.sections.MAX_DETAILED_SECTIONS", 1)
    for dataset in ("shop", "films"):
        study.add_runs(study.add_split(dataset, "temporal"), "mf")
    page = write_report(study.write_index(), figures=figures)
    assert "--datasets" in page.read_text(encoding="utf-8")
    names = {path.name for path in page.parent.glob("figures/films*.svg")}
    assert names == {f"films-temporal-iid-{name}.svg" for name in expected}


@pytest.mark.parametrize("kinds", [[], ["iid"], ["iid", "ood"]])
def test_section_has_no_drop_for_failed_runs_or_unmatched_test_sets(study, kinds):
    split = study.add_split(shift="given", tests=[(kind, False, None) for kind in kinds])
    for model in ("mf", "pop"):
        study.add_runs(split, model, status="done" if kinds else "failed")
    page = write_report(study.write_index()).read_text(encoding="utf-8")
    assert ("unmatched" if kinds else "No run finished.") in page and "Drop %" not in page
