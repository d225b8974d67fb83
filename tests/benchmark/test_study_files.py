import pytest

from shiftrec.benchmark import run
from shiftrec.benchmark.overrides import resolve_study
from shiftrec.benchmark.study_files import list_bundled_studies
from shiftrec.benchmark.variants import resolve_variants
from shiftrec.splits import DATASETS, save_split


@pytest.mark.parametrize("name", list_bundled_studies())
def test_bundled_studies_resolve(name):
    study = resolve_study(name, {})
    assert study.description
    assert name not in DATASETS
    assert all(choice.source in DATASETS for choice in study.datasets)
    assert len(resolve_variants(study)) == len(study.models)


def test_study_file_resolves_relative_files_and_stored_splits(split, tmp_path):
    save_split(split, tmp_path / "stored")
    (tmp_path / "shop").mkdir()
    split.train.to_csv(tmp_path / "shop/train.csv", index=False)
    split.pool_iid.to_csv(tmp_path / "later.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'models = ["pop"]\n'
        '[[datasets]]\nsource = "stored"\n'
        '[[datasets]]\nsource = "shop"\nshifts = ["given"]\nfiles."later.csv".role = "test_ood"\n'
    )
    results = run(tmp_path / "study.toml").query("test == 'ood' and matched")
    assert set(results["dataset"]) == {"simulated", "shop"}
