"""A training partition, with the held-out interactions that measure a shift."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import chain
from typing import Any, Literal

import pandas as pd
from pandas.util import hash_pandas_object

from ..common.citations import Citation
from ..common.errors import ShiftrecError
from .dataset import ReadNote, SideInformation
from .interactions import (
    PAIR_COLUMNS,
    align_frames,
    count_degrees,
    exclude_pairs,
    merge_frames,
    select_rows,
)
from .invariants import find_pair_violations, find_test_violations, find_time_violations
from .k_core import find_k_core
from .matching import Matcher, draw_ood_validations
from .partitions import Frames
from .recency import find_latest_slice
from .sampling import HashSampler
from .side_leaks import SideLeak, find_side_leaks
from .statistics import count_partitions, measure_shift

PARTITION_NAMES = (
    "train",
    "valid_iid",
    "valid_ood",
    "test_iid",
    "test_ood",
    "pool_iid",
    "pool_ood",
    "bursts",
    "exposed",
    "false_rows",
)
MIN_MATCHED_USERS = 100
NOISE_LABELS = {"interaction_noise": "interactions", "social_noise": "social"}
_UNPICKLED_CACHES = ("_seen_pairs", "_ood_selection_train", "_ood_validations", "_latest_slice")


@dataclass(frozen=True, eq=False)
class TestSet:
    """The interactions that one reported score is computed on."""

    __test__ = False  # Stops pytest from collecting this class where a test module imports it.

    test: Literal["iid", "ood"]
    severity: float | None
    matched: bool
    """False for a whole pool or a predefined test, which keeps its cold interactions."""
    draws: tuple[pd.DataFrame, ...]
    """Samples of the test with the same users. Each is matched to the other test's sample."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Split:
    """The partitions of a dataset under one shift. It does not refer to the shift's class.

    Each partition has the columns `user`, `item` and, optionally, `time`, and is sorted by user
    and then by item.

    Raises:
        ShiftrecError: The partitions violate an invariant, such as disjointness.
    """

    dataset: str
    shift: str
    seed: int
    train: pd.DataFrame
    valid_iid: pd.DataFrame
    test_iid: pd.DataFrame
    test_ood: pd.DataFrame | None
    pool_iid: pd.DataFrame
    """The held-out interactions that the IID test is drawn from, cold ones included."""
    pool_ood: pd.DataFrame | None = None
    """The same for the OOD test. None if that test is also drawn from `pool_iid`."""
    valid_ood: pd.DataFrame | None = None
    bursts: pd.DataFrame | None = None
    """The pool interactions that may be matched, with the start of their burst as `time`."""
    iid_test_known: bool = True
    """False if the IID test is a single predefined test whose distribution was not stated."""
    matched: bool = True
    """False if no user can be matched. The tests are then the warm interactions of their pools."""
    exposed: pd.DataFrame | None = None
    """`user`, `item`, `relevant`: the randomly exposed pairs that are held out for testing."""
    candidates: pd.Index | None = None
    """The ids of the items to rank, if not all."""
    cut: float | None = None
    """The time that separates `train` from `pool_ood`, if it is the same for all users."""
    refits: bool = False
    """Whether OOD validation is the latest tenth of `train`, so that selection ends in a refit."""
    false_rows: pd.DataFrame | None = None
    """The interactions of `train` that were injected as noise."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The shift's settings, and `core`. The keys `severity`, `severities`, `control` and `core`
    always have their built-in meanings, because `ShiftConfig.dump_settings` renames any others."""
    side: SideInformation = field(default_factory=SideInformation)
    propensities: pd.DataFrame | None = None
    source_counts: Mapping[str, int] = field(default_factory=dict)
    """The number of rows that were read, and the numbers that were removed before the split."""
    source_fingerprints: Mapping[str, str] = field(default_factory=dict)
    """A hash of each of the dataset's frames. It is equal for all shifts of one dataset version."""
    notes: tuple[ReadNote, ...] = ()
    citations: tuple[Citation, ...] = ()
    simulated: bool = False

    def __post_init__(self) -> None:
        partitions = align_frames(self.partitions)
        vars(self).update(partitions)
        is_temporal = self.refits or self.cut is not None
        for violation in chain(
            find_pair_violations(partitions),
            find_test_violations(partitions, self.candidates, self.matched),
            find_time_violations(partitions, self.cut) if is_temporal else (),
        ):
            raise ShiftrecError(
                f"The {self.shift} split of {self.dataset} is invalid: {violation}. Recreate it "
                "from its dataset, or use `shift='given'` for partitions of your own."
            )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(frame)}" for name, frame in self.partitions.items())
        return f"<Split {self.dataset} {self.shift} seed={self.seed}: {sizes}>"

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached frames that would multiply the size of a job sent to a worker."""
        return {key: value for key, value in vars(self).items() if key not in _UNPICKLED_CACHES}

    @property
    def partitions(self) -> dict[str, pd.DataFrame]:
        """The partitions that are not None, by name."""
        frames = {name: getattr(self, name) for name in PARTITION_NAMES}
        return {name: frame for name, frame in frames.items() if frame is not None}

    @property
    def severity(self) -> float | None:
        """The primary severity, which is that of `test_ood` and `valid_ood`."""
        return self.settings.get("severity")

    @property
    def severities(self) -> list[float | None]:
        return self.settings.get("severities", [None])

    @property
    def noise(self) -> str | None:
        """A label for the injected noise, such as "interactions=0.2"."""
        levels = {label: self.settings.get(key) for key, label in NOISE_LABELS.items()}
        return ",".join(f"{label}={level:g}" for label, level in levels.items() if level) or None

    @cached_property
    def clean_train(self) -> pd.DataFrame:
        """`train` without injected noise. The tests are drawn and measured against it."""
        return exclude_pairs(self.train, self.false_rows)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the partitions, the candidates and the severities."""
        severities = pd.DataFrame({"severity": self.severities}, dtype=float)
        frames = {**self.partitions, "severities": severities}
        if self.candidates is not None:
            frames["candidates"] = self.candidates.to_frame(name="item")
        return hash_frames(frames)

    @property
    def side_frames(self) -> dict[str, pd.DataFrame]:
        """The frames of the side information and the propensities, by name."""
        propensities = {} if self.propensities is None else {"propensities": self.propensities}
        return self.side.frames | propensities

    @cached_property
    def side_fingerprint(self) -> str:
        return hash_frames(self.side_frames)

    @cached_property
    def side_leaks(self) -> list[SideLeak]:
        """The relations and feature columns of `side` that list held-out pairs."""
        return find_side_leaks(self.side, self.partitions)

    @cached_property
    def counts(self) -> dict[str, int]:
        return {**self.source_counts, **count_partitions(self.partitions, self.matched)}

    @cached_property
    def measures(self) -> dict[str, float | None]:
        return measure_shift(self.partitions | {"train": self.clean_train}, self.matched)

    @property
    def no_drop_reason(self) -> str | None:
        """The reason why the difference between the two tests is not a valid drop, if any."""
        if self.test_ood is None:
            return "The split has only one test."
        if not self.matched:
            return "No user has interactions in both tests, so they cannot be matched."
        if self.test_iid[PAIR_COLUMNS].equals(self.test_ood[PAIR_COLUMNS]):
            return "The two tests are identical."
        user_count = self.test_iid["user"].nunique()
        if user_count >= MIN_MATCHED_USERS:
            return None
        hint = " The temporal-user shift keeps more users." if self.cut is not None else ""
        return (
            f"A drop needs {MIN_MATCHED_USERS} matched users, and this split has {user_count}."
            f"{hint}"
        )

    def get_test_sets(self, draws: int = 1) -> list[TestSet]:
        """Return a matched IID and OOD test at each severity, followed by the whole pools.

        Args:
            draws: The number of samples of each matched test. The first is the stored one.
        """
        if draws < 1:
            raise ShiftrecError(f"`draws={draws}` is invalid; expected at least 1.")
        if draws not in self._test_sets_by_draws:
            self._test_sets_by_draws[draws] = self._draw_test_sets(draws)
        return list(self._test_sets_by_draws[draws])

    def get_ood_validations(self) -> dict[float | None, pd.DataFrame]:
        """Return the OOD validation interactions by severity, or {} if the split has none."""
        return dict(self._ood_validations)

    def get_selection_train(self, selection: str) -> pd.DataFrame:
        """Return the interactions to train on when selecting by the criterion `selection`."""
        return self._ood_selection_train if self.refits and selection == "ood" else self.train

    def get_seen_pairs(self) -> pd.DataFrame:
        """Return the `user` and `item` of training and validation, which no test ranks."""
        return self._seen_pairs

    @cached_property
    def _test_sets_by_draws(self) -> dict[int, list[TestSet]]:
        """A cache, because all runs of a study are scored on the same tests."""
        return {}

    def _draw_test_sets(self, draw_count: int) -> list[TestSet]:
        pools = [TestSet("iid", None, False, (self.pool_iid,))]
        if self.pool_ood is not None:
            pools.append(TestSet("ood", None, False, (self.pool_ood,)))
        if not self.matched:
            return pools
        base = Matcher(self.clean_train, self.pool_iid, self.pool_ood, HashSampler(self.seed))
        stored_sizes = count_degrees(self.test_iid, "user")
        iid_draws = [self.test_iid]
        ood_draws = {
            severity: [
                self.test_ood
                if severity == self.severity
                else base.draw_ood(stored_sizes, severity)
            ]
            for severity in self.severities
        }
        for index in range(1, draw_count):
            matcher = base.match_bursts(self.bursts, index)
            sizes = stored_sizes if self.bursts is None else matcher.compute_sizes()
            iid_draws.append(matcher.draw_iid(sizes, index))
            for severity, frames in ood_draws.items():
                frames.append(matcher.draw_ood(sizes, severity, index))
        iid, tests = tuple(iid_draws), []
        for severity, frames in ood_draws.items():
            tests.append(TestSet("iid", severity, True, iid))
            tests.append(TestSet("ood", severity, True, tuple(frames)))
        return tests + pools

    @cached_property
    def _ood_validations(self) -> dict[float | None, pd.DataFrame]:
        frames = {self.severity: self.valid_ood}
        if self.refits:
            frames = {None: self._latest_slice}
        elif self.severity is not None:
            train, severities = self.clean_train, self.severities
            frames = draw_ood_validations(train, self.valid_iid, self.seed, severities) | frames
        return {key: frame for key, frame in frames.items() if frame is not None and len(frame)}

    @cached_property
    def _latest_slice(self) -> pd.DataFrame:
        train, control = self.clean_train, self.settings.get("control", "rows")
        is_latest = find_latest_slice(train, control, HashSampler(self.seed), self.cut is None)
        return select_rows(train, is_latest)

    @cached_property
    def _ood_selection_train(self) -> pd.DataFrame:
        train = exclude_pairs(self.train, self._latest_slice)
        return select_rows(train, find_k_core(train, self.settings.get("core", 0)))

    @cached_property
    def _seen_pairs(self) -> pd.DataFrame:
        frames = (self.train, self.valid_iid, self.valid_ood)
        return merge_frames(*(frame[PAIR_COLUMNS] for frame in frames if frame is not None))


def hash_frames(frames: Frames) -> str:
    """Return a hash of the frames' names, columns and rows that ignores the row order."""
    digest = sha256()
    for name, frame in sorted(frames.items()):
        row_hashes = hash_pandas_object(frame, index=False).to_numpy(copy=True)
        row_hashes.sort()
        digest.update(f"{name} {len(frame)} {list(frame.columns)}".encode())
        digest.update(row_hashes.astype("<u8", copy=False).data)
    return digest.hexdigest()[:16]
