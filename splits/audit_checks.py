"""The individual checks of an audit. All frames must be aligned."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from .interactions import PAIR_COLUMNS, count_cold, count_degrees, get_codes, is_in_frames, is_warm
from .invariants import count_duplicates, count_overlaps, is_after_user_history
from .partitions import Frames
from .probe import CUTOFF, ProbeScore
from .side_leaks import SideLeak
from .split import MIN_MATCHED_USERS
from .statistics import (
    compute_degree_ratio,
    compute_future_fraction,
    compute_total_variation,
    is_outside_head,
    sample_null_distances,
)

Status = Literal["ok", "note", "warning", "error"]
MIN_Z_SCORE = 3
MIN_PROBE_RATIO = 1.25
SIDE_LABELS = {
    "social": "social graph",
    "knowledge": "knowledge graph",
    "item_entities": "item-entity links",
    "item_features": "item features",
}


class Finding(NamedTuple):
    """One row of an audit."""

    check: str
    status: Status
    value: float
    detail: str


def check_source_counts(counts: Mapping[str, int], status: Status) -> Iterator[Finding]:
    """Report the defects of the input files that reading and splitting have corrected."""
    if count := counts.get("repeats_merged"):
        detail = f"{count:,} rows duplicate an earlier pair. A split has each pair once."
        yield Finding("repeats in the log", status, count, detail)
    if count := counts.get("shared_with_unbiased"):
        detail = (
            f"{count:,} pairs are in both the self-selected and the unbiased data. "
            "The exposure shift tests none that is in training or validation."
        )
        yield Finding("overlap of the log and the unbiased rows", status, count, detail)
    for key, count in counts.items():
        if (name := key.removeprefix("leaks_removed_")) != key:
            detail = (
                f"{count:,} pairs of the predefined {name} overlap another partition. That is an "
                f"error in the files, so they were removed from {name}."
            )
            yield Finding(f"overlap in the given {name}", "warning", count, detail)
        if (source := key.removeprefix("held_out_pairs_removed_")) != key:
            label = SIDE_LABELS[source]
            detail = f"The {label} listed {count:,} held-out pairs, which were removed."
            yield Finding(f"held-out pairs in the {label}", "warning", count, detail)
        if (source := key.removesuffix("_removed_after_cut")) in SIDE_LABELS and source != key:
            detail = f"{count:,} rows are dated at or after the cut, and were removed."
            yield Finding(f"future rows in the {SIDE_LABELS[source]}", "note", count, detail)


def check_duplicates(partitions: Frames) -> list[Finding]:
    """Report the pairs that occur more than once in a partition."""
    findings = [
        Finding(
            f"repeats in {name}", "warning", count, f"{count:,} rows duplicate an earlier pair."
        )
        for name, frame in partitions.items()
        if (count := count_duplicates(frame))
    ]
    return findings or [Finding("repeats", "ok", 0, "No partition has a duplicate pair.")]


def check_overlaps(partitions: Frames) -> list[Finding]:
    """Report the pairs that occur in several partitions."""
    findings = [
        Finding(f"overlap of {first} and {second}", "error", count, f"{count:,} pairs are in both.")
        for first, second, count in count_overlaps(partitions)
        if count
    ]
    if not any(name.startswith("test") for name in partitions):
        detail = "No test was read, so none was checked."
        return [*findings, Finding("tests", "note", np.nan, detail)]
    detail = "Training, validation and the tests are disjoint."
    return findings or [Finding("overlaps", "ok", 0, detail)]


def check_matching(iid: pd.DataFrame, ood: pd.DataFrame) -> Iterator[Finding]:
    """Report whether the tests differ, and have the same users with the same sizes."""
    overlap = is_in_frames(ood, iid).mean()
    if overlap == 1 and len(iid) == len(ood):
        yield Finding("identical tests", "error", 1, "The two tests have the same interactions.")
    else:
        detail = f"{overlap:.0%} of the OOD test is also in the IID test."
        yield Finding("identical tests", "ok", overlap, detail)
    iid_sizes, ood_sizes = count_degrees(iid, "user"), count_degrees(ood, "user")
    is_in_both = (iid_sizes > 0) & (ood_sizes > 0)
    mismatches = {
        "unmatched users": ((iid_sizes > 0) != (ood_sizes > 0), "are in only one test"),
        "unmatched counts": (is_in_both & (iid_sizes != ood_sizes), "have tests of two sizes"),
    }
    for check, (is_affected, description) in mismatches.items():
        user_count = is_affected.sum()
        effect = " That changes a score even without a shift." if user_count else ""
        detail = f"{user_count:,} users {description}.{effect}"
        yield Finding(check, "warning" if user_count else "ok", user_count, detail)
    user_count = is_in_both.sum()
    status: Status = "warning" if user_count < MIN_MATCHED_USERS else "ok"
    detail = f"{user_count:,} users are in both tests. A drop needs {MIN_MATCHED_USERS}."
    yield Finding("users in both tests", status, user_count, detail)


def check_cold_interactions(train: pd.DataFrame, test: pd.DataFrame, name: str) -> Finding:
    """Report the held-out interactions whose user or item is not in training."""
    fraction = 1 - is_warm(test, train).mean()
    user_count, item_count = (count_cold(test, train, column) for column in PAIR_COLUMNS)
    detail = (
        f"{fraction:.1%} of its interactions are cold: {user_count:,} users and {item_count:,} "
        "items do not occur in training."
    )
    status: Status = "error" if fraction == 1 else "note" if fraction else "ok"
    return Finding(f"cold rows in {name}", status, fraction, detail)


def check_item_shift(train: pd.DataFrame, tests: Frames) -> Finding:
    """Report whether the last test is further from training than chance and any IID test imply."""
    train_degrees = count_degrees(train, "item")
    excesses, variance, summaries = [], 0.0, []
    for name, test in tests.items():
        test_degrees = count_degrees(test, "item")
        distance = compute_total_variation(train_degrees, test_degrees)
        null_distances = sample_null_distances(train_degrees, test_degrees)
        excesses.append(distance - null_distances.mean())
        variance += null_distances.var()
        summaries.append(
            f"{distance:.3f} for {name}, where chance gives {null_distances.mean():.3f}"
        )
    net_excess = excesses.pop() - sum(excesses)
    is_shifted = net_excess > MIN_Z_SCORE * np.sqrt(variance)
    detail = f"Distance from training: {'; '.join(summaries)}."
    if len(tests) == 2:
        # On a small test, the mean log degree detects a popularity shift with much more power.
        iid, ood = (np.log(train_degrees[get_codes(test, "item")]) for test in tests.values())
        standard_error = np.sqrt(iid.var() / len(iid) + ood.var() / len(ood))
        is_shifted |= abs(iid.mean() - ood.mean()) > MIN_Z_SCORE * standard_error
        detail += f" Degree ratio: {compute_degree_ratio(train, *tests.values()):.2f}."
    conclusion = "Its items are shifted." if is_shifted else "Its items show no shift."
    status: Status = "note" if name != "test_ood" else "ok" if is_shifted else "warning"
    return Finding(f"shift of {name}", status, net_excess, f"{conclusion} {detail}")


def check_head_coverage(train: pd.DataFrame, test: pd.DataFrame, name: str) -> Finding:
    """Report whether the test has no interaction with the most popular 20% of the items."""
    train_degrees, items = count_degrees(train, "item"), get_codes(test, "item")
    check, fraction = f"tail items in {name}", is_outside_head(train_degrees)[items].mean()
    if fraction < 1:
        detail = f"{fraction:.1%} of its interactions are outside the most popular 20% of items."
        return Finding(check, "ok", fraction, detail)
    max_degree = train_degrees[items].max()
    detail = f"It has only tail items: none has over {max_degree:,} training interactions."
    return Finding(check, "warning", fraction, detail)


def check_probe_score(score: ProbeScore, name: str, cause: str) -> Finding:
    """Report whether ranking the rarest training items first is significantly above chance."""
    check = f"rarest items first on {name}"
    detail = (
        f"Ranking the rarest training items first gives Recall@{CUTOFF} {score.recall:.4f}, "
        f"where chance gives {score.chance:.4f}."
    )
    is_significant = score.recall - score.chance > MIN_Z_SCORE * score.standard_error
    if is_significant and score.recall > MIN_PROBE_RATIO * score.chance:
        detail += f" {cause} A method can gain on this test by favouring rare items alone."
        return Finding(check, "warning", score.recall, detail)
    return Finding(check, "ok", score.recall, detail)


def check_time_order(train: pd.DataFrame, test: pd.DataFrame, name: str) -> Finding:
    """Report the fraction of training that is later than the test's interactions."""
    check, fraction = "future rows in training", compute_future_fraction(train, test)
    if not fraction:
        return Finding(check, "ok", 0, f"No training interaction is later than one of {name}.")
    detail = f"On average, {fraction:.1%} of training is later than an interaction of {name}"
    if is_after_user_history(train, test):
        return Finding(check, "warning", fraction, f"{detail}: it contains other users' futures.")
    return Finding(check, "note", fraction, f"{detail}: the split is not by time.")


def check_side_leaks(leaks: Iterable[SideLeak]) -> list[Finding]:
    """Report the side information that contains held-out pairs."""
    findings = [
        Finding(
            f"held-out pairs in the {SIDE_LABELS[leak.source]}",
            "error",
            leak.pair_count,
            f"{leak.name!r} links users to their held-out items in {leak.pair_count:,} pairs.",
        )
        for leak in leaks
    ]
    detail = "It lists no more held-out pairs than coincidences of ids explain."
    return findings or [Finding("held-out pairs in side information", "ok", 0, detail)]
