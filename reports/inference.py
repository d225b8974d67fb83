"""The confidence intervals of one comparison, and its significance tests against the baseline."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import nan
from typing import NamedTuple

import pandas as pd

from ..common.arrays import FloatArray
from .runs import Run
from .statistics import (
    ALPHA,
    apply_holm_correction,
    compute_detectable_difference,
    compute_drop_interval,
    compute_paired_p_value,
    linearize_drop,
)
from .user_scores import TestSetKey, UserScoreReader, UserScores, select_common_users

Row = tuple[object, ...]
INTERVAL_DTYPES = {"model": str, "metric": str, "severity": float, "low": float, "high": float}
TEST_DTYPES = {
    "model": str,
    "metric": str,
    "gain": float,
    "gain_p": float,
    "drop_gap": float,
    "drop_p": float,
    "is_primary": bool,
    "detectable_gain": float,
}


class Inference(NamedTuple):
    """The statistical results of a comparison."""

    intervals: pd.DataFrame
    """The 95% intervals of the drops. Columns: model, metric, severity, low, high."""
    tests: pd.DataFrame
    """The tests against the baseline. Its columns are the keys of `TEST_DTYPES`.

    `gain` is the model's score minus the baseline's, and `drop_gap` is the same for the drop.
    A p-value is Holm-adjusted over the primary comparisons if `is_primary`, and otherwise over all
    models, separately for each metric. `detectable_gain` is the smallest true gain that the test
    finds with 80% power at the first step of that adjustment.
    """


def compute_inference(
    runs: Mapping[str, Sequence[Run]],
    selection: str,
    metrics: Sequence[str],
    primary_test: TestSetKey,
    baseline: str | None,
    has_drops: bool,
    primary_models: Collection[str],
) -> Inference:
    """Compute the intervals and the tests from the per-user scores of `runs`.

    Args:
        runs: The finished runs of each model on one split, sorted by seed.
        primary_test: The test set on which the models are tested against `baseline`.
        baseline: A key of `runs`, or None for no tests.
        has_drops: Whether the split defines a drop.
        primary_models: The keys of `runs`, other than `baseline`, whose tests are primary.
    """
    if not runs:
        return _build_inference([], [])
    reader = UserScoreReader(runs, selection, metrics)
    baseline_scores = reader.read_scores(baseline) if baseline else {}
    intervals: list[Row] = []
    tests: list[Row] = []
    # Models are read one at a time, so that memory use does not grow with their number.
    for name in runs:
        scores = baseline_scores if name == baseline else reader.read_scores(name)
        if has_drops:
            intervals += _compute_interval_rows(name, scores)
        if baseline is None or name == baseline:
            continue
        same_seeds = [run.seed for run in runs[name]] == [run.seed for run in runs[baseline]]
        is_primary = name in primary_models
        alpha = ALPHA / (len(primary_models) if is_primary else len(runs) - 1)
        for metric in metrics:
            key = metric, primary_test
            first, second = select_common_users(scores[key], baseline_scores[key])
            gain, drop_gap = _compare_means(first, second, same_seeds), (nan, nan)
            if has_drops:
                pairs = *_get_matched_pair(scores, *key), *_get_matched_pair(baseline_scores, *key)
                drop_gap = _compare_drops(select_common_users(*pairs), same_seeds)
            detectable = compute_detectable_difference(
                first, second, same_seeds=same_seeds, alpha=alpha
            )
            tests.append((name, metric, *gain, *drop_gap, is_primary, detectable))
    return _build_inference(intervals, tests)


def _build_inference(interval_rows: list[Row], test_rows: list[Row]) -> Inference:
    intervals = pd.DataFrame(interval_rows, columns=list(INTERVAL_DTYPES)).astype(INTERVAL_DTYPES)
    tests = pd.DataFrame(test_rows, columns=list(TEST_DTYPES)).astype(TEST_DTYPES)
    for column in ("gain_p", "drop_p"):
        over_all, over_primary = (
            family.groupby("metric")[column].transform(
                lambda p: apply_holm_correction(p.to_numpy())
            )
            for family in (tests, tests[tests["is_primary"]])
        )
        tests[column] = over_all.mask(tests["is_primary"], over_primary)
    return Inference(intervals, tests)


def _compute_interval_rows(name: str, scores: UserScores) -> Iterator[Row]:
    for metric, test in scores:
        if test.matched and test.kind == "ood":
            iid, ood = select_common_users(*_get_matched_pair(scores, metric, test))
            yield name, metric, test.severity, *compute_drop_interval(iid, ood)


def _get_matched_pair(
    scores: UserScores, metric: str, ood_test: TestSetKey
) -> tuple[FloatArray, FloatArray]:
    return scores[metric, ood_test._replace(kind="iid")], scores[metric, ood_test]


def _compare_means(first: FloatArray, second: FloatArray, same_seeds: bool) -> tuple[float, float]:
    """Return the difference of the means, and its p-value."""
    p_value = compute_paired_p_value(first, second, same_seeds=same_seeds)
    return float(first.mean() - second.mean()), p_value


def _compare_drops(scores: Sequence[FloatArray], same_seeds: bool) -> tuple[float, float]:
    """Return the difference of the drops and its p-value, or NaN if either drop is undefined."""
    iid, ood, baseline_iid, baseline_ood = scores
    if min(iid.sum(), baseline_iid.sum()) <= 0:
        return nan, nan
    drops = linearize_drop(iid, ood), linearize_drop(baseline_iid, baseline_ood)
    return _compare_means(*drops, same_seeds)
