"""Per-user scores, aligned so that a column is the same user in every seed, test set and model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..common.arrays import FloatArray, IndexArray
from ..common.errors import ShiftrecError
from ..common.io import report_read_errors
from .runs import Run

DICTIONARY_COLUMNS = ["user", "selection", "test"]


class TestSetKey(NamedTuple):
    """The identifier of a test set within a split."""

    kind: str
    """Either "iid" or "ood"."""
    matched: bool
    severity: float | None


UserScores = dict[tuple[str, TestSetKey], FloatArray]
"""Arrays of shape (n_seeds, n_users) by metric and test set. NaN for a user outside the set."""


class UserScoreReader:
    """A reader of the per-user scores of one split under one selection criterion."""

    def __init__(self, runs: Mapping[str, Sequence[Run]], selection: str, metrics: Sequence[str]):
        self._runs, self._selection, self._metrics = runs, selection, metrics
        first_run = next(iter(runs.values()))[0]
        # Sorted, so that no sum depends on the order of a file's rows.
        self._user_ids = _read_user_rows(first_run, [])["user"].dictionary.sort()

    def read_scores(self, name: str) -> UserScores:
        """Return the per-user scores of the model with the display name `name`."""
        runs = self._runs[name]
        scores: UserScores = {}
        for seed_index, run in enumerate(runs):
            rows = _read_user_rows(run, ["severity", "matched", *self._metrics])
            user_indices = self._encode_users(rows["user"].dictionary, run)
            for test, block in _iterate_test_blocks(rows, self._selection):
                columns = user_indices.take(block["user"].indices.to_numpy())
                for metric in self._metrics:
                    if (metric, test) not in scores:
                        scores[metric, test] = np.full((len(runs), len(user_indices)), np.nan)
                    scores[metric, test][seed_index][columns] = np.asarray(block[metric])
        return scores

    def _encode_users(self, user_ids: pa.Array, run: Run) -> IndexArray:
        indices = pc.index_in(user_ids, self._user_ids)
        if indices.null_count or len(user_ids) != len(self._user_ids):
            raise ShiftrecError(
                f"The {len(user_ids)} users of {run.directory} differ from the "
                f"{len(self._user_ids)} users of the other runs on its split, so the runs cannot "
                "be paired. Report its results directory separately, or repeat the run in a new "
                "directory."
            )
        return indices.to_numpy().astype(np.int64)


def select_common_users(*scores: FloatArray) -> list[FloatArray]:
    """Return each array of shape (n_seeds, n_users) without the users that are NaN in any."""
    is_common = ~np.isnan(sum(matrix.sum(axis=0) for matrix in scores))
    return [matrix if is_common.all() else matrix.compress(is_common, axis=1) for matrix in scores]


def _read_user_rows(run: Run, columns: Sequence[str]) -> pa.RecordBatch:
    path = run.directory / "per_user.parquet"
    with report_read_errors(path), pq.ParquetFile(path, read_dictionary=DICTIONARY_COLUMNS) as file:
        return file.read([*DICTIONARY_COLUMNS, *columns]).combine_chunks().to_batches()[0]


def _iterate_test_blocks(
    rows: pa.RecordBatch, selection: str
) -> Iterator[tuple[TestSetKey, pa.RecordBatch]]:
    """Yield each contiguous block of one test set. Finding boundaries is faster than grouping."""
    severities = pc.fill_null(rows["severity"].cast(pa.float64()), np.nan)
    # Severities are compared bitwise, since NaN is not equal to itself.
    severity_bits = severities.view("int64")
    keys = rows["selection"].indices, rows["test"].indices, rows["matched"], severity_bits
    is_boundary = reduce(pc.or_, [pc.not_equal(key[1:], key[:-1]) for key in keys])
    boundaries = [index + 1 for index in pc.indices_nonzero(is_boundary).to_pylist()]
    for start, end in pairwise([0, *boundaries, len(rows)]):
        if rows["selection"][start].as_py() == selection:
            kind, matched, severity = (
                column[start].as_py() for column in (rows["test"], rows["matched"], severities)
            )
            test = TestSetKey(kind, matched, None if np.isnan(severity) else severity)
            yield test, rows[start:end]
