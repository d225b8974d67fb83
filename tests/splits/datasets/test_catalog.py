import re
import shutil
import subprocess
import sys

import pytest

from shiftrec.splits import DATASETS, ReadOptions, load_dataset

PUBLISHED_COUNTS = {
    "yelp2018": {"users": 31668, "items": 38048, "train": 1237259, "test_iid": 324147},
    "yelp2018-popularity": {
        "users": 8093,
        "items": 13879,
        "train": 238514,
        "valid_iid": 47570,
        "test_iid": 95173,
        "test_ood": 16346,
    },
    "food-temporal": {
        "users": 7732,
        "items": 6293,
        "train": 106253,
        "valid_iid": 20468,
        "test_iid": 43183,
        "test_ood": 46149,
    },
    "kuairec-exposure": {"rows_read": 172404, "pairs": 151878, "unbiased_rows": 215729},
    "ml-latest-small": {"rows_read": 100836, "pairs": 48580},
    "amazon-office": {"users": 4905, "items": 2420, "pairs": 53258, "items_with_features": 2420},
    "coat": {"rows_read": 6960, "unbiased_rows": 4640, "shared_with_unbiased": 366},
    "gbsr-douban-book": {
        "users": 12859,
        "items": 22294,
        "train": 478730,
        "test_iid": 119690,
        "social_links": 169150,
    },
    "lastfm-2k": {"users": 1892, "items": 17632, "pairs": 92834, "social_links": 25434},
    "kgcn-music": {"pairs": 92834, "triples": 15518, "items_in_graph": 3846},
    "lastfm-2k-kg": {"social_links": 25434, "triples": 15518, "items_with_features": 17632},
}


@pytest.fixture
def require_dataset(data_directory):
    """Return a function that skips the test if a dataset would have to be downloaded."""

    def skip_if_missing(name):
        entry = DATASETS[name]
        source_names = (entry.interactions_from or name, entry.knowledge_graph_from or name)
        if not all((data_directory / source_name).is_dir() for source_name in source_names):
            pytest.skip(f"{name} is not in SHIFTREC_DATA")
        return name

    return skip_if_missing


@pytest.mark.parametrize("name", PUBLISHED_COUNTS)
def test_load_dataset_returns_published_counts_for_real_datasets(require_dataset, name, caplog):
    dataset = load_dataset(require_dataset(name))
    counts = {**dataset.counts, **{key: len(partition) for key, partition in dataset.given.items()}}
    assert {key: counts[key] for key in PUBLISHED_COUNTS[name]} == PUBLISHED_COUNTS[name]
    assert (dataset.name, bool(dataset.citations)) == (name, True)
    assert {note.status for note in dataset.notes} == {"note"}
    assert len(caplog.records) == len(dataset.notes)
    assert dataset.iid_test_known


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("kgcn-music", {"linked_only": True}, (1872, 3846, 21173)),
        ("ml-latest-small", {"min_rating": 0}, (610, 9724, 100836)),
        ("coat", {"min_rating": 0}, (290, 300, 6960)),
    ],
)
def test_read_options_override_catalog_defaults(require_dataset, name, options, expected):
    counts = load_dataset(require_dataset(name), ReadOptions(**options)).counts
    assert (counts["users"], counts["items"], counts["pairs"]) == expected


def test_gbsr_pickles_give_same_dataset_as_text_files(require_dataset, data_directory, tmp_path):
    name = require_dataset("gbsr-douban-book")
    for file in DATASETS[name].files:
        shutil.copy(data_directory / name / file.name, tmp_path)
    from_pickles, from_text = load_dataset(tmp_path), load_dataset(name)
    assert from_pickles.log.equals(from_text.log)
    assert from_pickles.counts == from_text.counts


def test_catalog_entries_have_metadata_files_and_checksums():
    for name, entry in DATASETS.items():
        assert entry.summary and entry.source and entry.terms
        if name != "simulated":
            assert entry.citations and (
                entry.files or entry.manual_files or entry.interactions_from
            )
        for file in entry.files:
            assert file.url.startswith("https://")
            assert re.fullmatch("sha256:[0-9a-f]{64}|md5:[0-9a-f]{32}", file.checksum)


def test_catalog_cites_drgo_for_its_predefined_split():
    assert "zhao2025drgo" in [citation.key for citation in DATASETS["food-temporal"].citations]


def test_catalog_and_options_import_without_numpy():
    code = "import sys; from shiftrec.splits import DATASETS, ReadOptions; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
