import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import (
    Dataset,
    Partitions,
    ReadOptions,
    Shift,
    ShiftConfig,
    SideInformation,
    UnsupportedShift,
    audit,
    hold_out_control,
    load_dataset,
    make_split,
    save_split,
)
from shiftrec.splits.shifts.config import get_shift_config_class
from shiftrec.splits.shifts.popularity import PopularityShift

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "interest_shift.py"
EXAMPLE = f"{EXAMPLE_PATH}:Interest"


class RandomPool(Shift):
    def partition_dataset(self, dataset, sampler):
        is_ood = sampler.compute_sort_keys(dataset.log, "ood") < 0.2
        return hold_out_control(dataset.log[~is_ood], dataset.log[is_ood], sampler)


class Future(Shift):
    """The latest 20% of the interactions, with only `cut` and `refits` set."""

    def partition_dataset(self, dataset, sampler):
        log, cut = dataset.log, dataset.log["time"].quantile(0.8)
        partitions = hold_out_control(log[log["time"] < cut], log[log["time"] >= cut], sampler)
        return replace(partitions, cut=cut, refits=True)


def define_modified_shift(modify_partitions):
    """Return a subclass of `RandomPool` that applies `modify_partitions` to its result."""

    class Modified(RandomPool):
        def partition_dataset(self, dataset, sampler):
            return modify_partitions(super().partition_dataset(dataset, sampler))

    return Modified


def test_example_holds_out_each_users_least_frequent_genres(build_frame, get_pairs):
    # Each user has 8 of the 10 items of one genre, and 2 of the 10 of the other.
    genres = ["jazz", "rock"]
    common = [(f"u{u}", f"{genres[u % 2]}{(u + n) % 10}") for u in range(40) for n in range(8)]
    rare = [(f"u{u}", f"{genres[1 - u % 2]}{(u + n) % 10}") for u in range(40) for n in range(2)]
    features = pd.DataFrame(
        [(f"{genre}{n}", genre) for genre in genres for n in range(10)], columns=["item", "genre"]
    )
    side = SideInformation(item_features=features)
    split = make_split(Dataset("music", build_frame(common + rare), side=side), EXAMPLE)
    assert get_pairs(split.pool_ood) == set(rare)
    iid_frames = (split.train, split.valid_iid, split.pool_iid)
    assert set().union(*map(get_pairs, iid_frames)) == set(common)
    assert [len(frame) for frame in (*iid_frames, split.test_ood)] == [240, 40, 40, 40]
    assert Counter(split.test_ood["user"]) == Counter(split.test_iid["user"])
    assert (split.shift, split.settings["fraction"]) == ("interest", 0.2)
    assert len(EXAMPLE_PATH.read_text().splitlines()) < 40


def test_example_parses_text_settings_and_raises_without_feature(small_dataset):
    split = make_split(small_dataset, EXAMPLE, fraction="0.5")
    assert len(split.pool_ood) / len(small_dataset.log) == pytest.approx(0.5, abs=0.03)
    assert "fraction" in get_shift_config_class(EXAMPLE).model_fields
    with pytest.raises(UnsupportedShift, match="no item feature 'color'"):
        make_split(small_dataset, EXAMPLE, feature="color")
    with pytest.raises(ShiftrecError, match="Did you mean 'fraction'"):
        make_split(small_dataset, EXAMPLE, fractoin=0.5)


def test_make_split_resolves_entry_point(small_dataset, tmp_path, monkeypatch):
    (tmp_path / "installed_shift.py").write_text(EXAMPLE_PATH.read_text())
    metadata = tmp_path / "installed_shift-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: installed-shift\nVersion: 1.0\n")
    entry_points = "[shiftrec.shifts]\nniche = installed_shift:Interest\n"
    (metadata / "entry_points.txt").write_text(entry_points)
    monkeypatch.syspath_prepend(tmp_path)
    split = make_split(small_dataset, "niche")
    assert split.shift == "niche"
    assert split.fingerprint == make_split(small_dataset, EXAMPLE).fingerprint


def test_plugin_split_is_usable_in_process_without_plugin(small_dataset, tmp_path):
    plugin_path = tmp_path / "plugin.py"
    plugin_path.write_text(EXAMPLE_PATH.read_text())
    split = make_split(small_dataset, f"{plugin_path}:Interest")
    save_split(split, tmp_path / "split")
    (tmp_path / "split.pickle").write_bytes(pickle.dumps(split))
    plugin_path.unlink()
    script = (
        "import pickle; from shiftrec.splits import audit, export_split, load_split;"
        "split, sent = load_split('split'), pickle.load(open('split.pickle', 'rb'));"
        "export_split(split, 'csv', 'exported');"
        "print(split.fingerprint, sent.fingerprint);"
        "print(len(audit('split')), len(sent.get_test_sets(2)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == [split.fingerprint, split.fingerprint, str(len(audit(split))), "4"]
    assert len(pd.read_csv(tmp_path / "exported" / "test_ood.csv")) == len(split.test_ood)


def test_plugin_split_gets_core_noise_and_audit(small_dataset, get_pairs):
    dataset = load_dataset(small_dataset.log, ReadOptions(core=4))
    split = make_split(dataset, RandomPool, interaction_noise=0.1)
    assert min(Counter(split.clean_train["item"]).values()) == split.settings["core"] == 4
    assert len(split.false_rows) == round(0.1 * len(split.clean_train))
    assert not get_pairs(split.false_rows) & get_pairs(small_dataset.log)
    assert audit(split).set_index("check").at["shift of test_ood", "status"] == "warning"


def test_plugin_settings_with_protocol_names_change_no_partition(small_dataset):
    class CollidingConfig(ShiftConfig):
        severity: float = 2
        severities: str = "all"
        control: str = "bursts"
        cut: float = 0.5
        core: int = 1000

    class Colliding(Future):
        Config = CollidingConfig

    split, expected = make_split(small_dataset, Colliding), make_split(small_dataset, Future)
    assert (split.severity, split.severities, split.cut) == (None, [None], expected.cut)
    assert split.fingerprint == expected.fingerprint
    assert split.get_selection_train("ood").equals(expected.get_selection_train("ood"))
    assert split.settings == expected.settings | {
        "colliding.severity": 2,
        "colliding.severities": "all",
        "colliding.control": "bursts",
        "cut": 0.5,
        "colliding.core": 1000,
    }


def test_subclass_of_popularity_shift_keeps_severities(small_dataset, small_split):
    class Inherited(PopularityShift):
        pass

    split = make_split(small_dataset, Inherited)
    assert (split.fingerprint, split.settings) == (small_split.fingerprint, small_split.settings)


def test_plugin_cut_removes_later_side_information(small_dataset):
    links = pd.DataFrame({"user": "a", "friend": ["b", "c"], "time": [0.0, 1e12]})
    split = make_split(replace(small_dataset, side=SideInformation(links)), Future)
    assert list(split.side.social["friend"]) == ["b"]
    assert split.counts["social_removed_after_cut"] == 1


def test_plugin_partitions_are_aligned_when_unsorted_with_text_ids(small_dataset):
    def convert_frames(partitions):
        frames = {
            name: frame.astype({"user": str, "item": object})[::-1].assign(extra=1)
            for name, frame in partitions.frames.items()
        }
        return Partitions(**frames)

    split = make_split(small_dataset, define_modified_shift(convert_frames))
    assert split.fingerprint == make_split(small_dataset, RandomPool).fingerprint


def test_plugin_split_is_unchanged_when_plugin_mutates_dataset(small_dataset):
    class Mutating(RandomPool):
        def partition_dataset(self, dataset, sampler):
            partitions = super().partition_dataset(dataset, sampler)
            del dataset.log["item"]
            return partitions

    split, expected = (make_split(small_dataset, shift) for shift in (Mutating, RandomPool))
    assert split.fingerprint == expected.fingerprint


MODIFICATIONS_BY_MESSAGE = {
    "expected Partitions, got tuple": lambda p: (p.train, p.pool_ood),
    "valid_iid is not a DataFrame": lambda p: replace(p, valid_iid=None),
    "train is not a DataFrame with the columns": lambda p: replace(p, train=p.train[["user"]]),
    "train is empty": lambda p: replace(p, train=p.train[:0]),
    "pool_ood is None": lambda p: replace(p, pool_ood=None),
    "pool_ood has the unknown item 'new'": lambda p: replace(
        p, pool_ood=p.pool_ood.assign(item="new")
    ),
    "pool_ood has .* pairs that are not interactions of simulated": lambda p: replace(
        p, pool_ood=p.pool_ood.assign(item=p.pool_ood["item"].iloc[0])
    ),
    "train has 3 duplicate pairs": lambda p: replace(p, train=pd.concat([p.train, p.train[:3]])),
    "train and pool_ood overlap in 2 pairs": lambda p: replace(
        p, train=pd.concat([p.train, p.pool_ood[:2]])
    ),
    "valid_ood and pool_ood overlap": lambda p: replace(p, valid_ood=p.pool_ood),
    "the cut does not separate train": lambda p: replace(p, cut=p.train["time"].median()),
    "a user has a training interaction that is later": lambda p: replace(p, refits=True),
}


@pytest.mark.parametrize("message", MODIFICATIONS_BY_MESSAGE)
def test_make_split_raises_when_plugin_partitions_are_invalid(small_dataset, message):
    shift = define_modified_shift(MODIFICATIONS_BY_MESSAGE[message])
    with pytest.raises(ShiftrecError, match=f"^Modified.partition_dataset returned .*: {message}"):
        make_split(small_dataset, shift)


class SeedConfig(ShiftConfig):
    seed: int = 0


@pytest.mark.parametrize(
    ("shift", "message"),
    [
        (type("Temporal", (RandomPool,), {}), "name of the built-in temporal shift"),
        (type("Empty", (Shift,), {}), "Empty.partition_dataset is not defined"),
        (type("Untyped", (RandomPool,), {"Config": dict}), "must subclass .*ShiftConfig"),
        (type("Seeded", (RandomPool,), {"Config": SeedConfig}), "reserved name 'seed'"),
        (dict, "not a shift class"),
    ],
)
def test_make_split_raises_when_plugin_class_is_invalid(small_dataset, shift, message):
    with pytest.raises(ShiftrecError, match=message):
        make_split(small_dataset, shift)
