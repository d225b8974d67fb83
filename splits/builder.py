"""Construction of a split: partition the dataset, match the tests, then inject any noise."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..common.errors import ShiftrecError
from ..common.registry import Reference
from .dataset import Dataset, SideInformation
from .interactions import (
    PAIR_COLUMNS,
    align_frames,
    compute_min_item_degree,
    count_cold,
    exclude_pairs,
    has_missing_ids,
    merge_duplicates,
    merge_frames,
)
from .k_core import apply_training_core, remove_core_filter
from .matching import Matcher, draw_ood_validations
from .noise import add_noise_links, draw_noise_interactions
from .partitions import Partitions
from .sampling import HashSampler
from .shifts.base import UnsupportedShift
from .shifts.config import parse_shift_settings
from .shifts.plugins import partition_with_plugin
from .shifts.registry import SHIFTS, resolve_shift
from .side_leaks import find_side_leaks, remove_side_leaks
from .side_times import cut_side_information
from .split import Split, hash_frames


def make_split(dataset: Dataset, shift: Reference, seed: int = 0, **settings: Any) -> Split:
    """Split a dataset. The result depends only on its content, the settings and the seed.

    Args:
        dataset: The result of `load_dataset` or `simulate`.
        shift: A built-in name, a `Shift` subclass, "file.py:Class" or an entry point's name.
        seed: The seed of all sampling.
        **settings: The fields of the shift's `Config`. A value of None selects the default.

    Raises:
        UnsupportedShift: The dataset lacks what the shift needs, or yields no test.
        ShiftrecError: A setting is invalid, or a plug-in returned invalid partitions.
    """
    resolved = resolve_shift(shift)
    name, shift_class = resolved.name, resolved.cls
    config, sampler = parse_shift_settings(shift, settings), HashSampler(int(seed))
    stored_settings = config.dump_settings(name)
    unfiltered = remove_core_filter(dataset)
    training_core = None if shift_class.is_published else dataset.core
    dataset, observed = _normalize_dataset(unfiltered if training_core else dataset)
    title = f"The {name} split of {dataset.name}"

    if name in SHIFTS:
        partitions = shift_class(config).partition_dataset(dataset, sampler)
    else:
        partitions = partition_with_plugin(shift_class, config, dataset, sampler)
    if training_core:
        stored_settings["core"] = training_core
        partitions = apply_training_core(partitions, training_core)
        if partitions.train.empty:
            raise UnsupportedShift(
                f"{title} has no training interaction left: with validation and the tests held "
                f"out, its {training_core}-core is empty. Lower `core`."
            )
    if (severity := stored_settings.get("severity")) is not None:
        drawn = draw_ood_validations(
            partitions.train, partitions.valid_iid, sampler.seed, [severity]
        )
        partitions = replace(partitions, valid_ood=drawn[severity])
    test_iid, test_ood, is_matched = _match_tests(partitions, stored_settings, sampler, title)
    side, side_counts = _prepare_side_information(dataset, partitions)

    frames = partitions.frames
    if config.interaction_noise:
        noise = draw_noise_interactions(
            frames["train"], observed, config.interaction_noise, sampler
        )
        frames |= {"train": merge_frames(frames["train"], noise), "false_rows": noise}
    if config.social_noise:
        if side.social is None:
            raise UnsupportedShift(
                f"`social_noise={config.social_noise:g}` needs a social graph, and {dataset.name} "
                "has none. Name its file in `social`, or omit the setting."
            )
        links = add_noise_links(side.social, partitions.train, config.social_noise, sampler)
        side = replace(side, social=links)
    split = Split(
        dataset=dataset.name,
        shift=name,
        seed=sampler.seed,
        **frames,
        test_iid=test_iid,
        test_ood=test_ood,
        iid_test_known=partitions.iid_test_known,
        matched=is_matched,
        candidates=partitions.candidates,
        cut=partitions.cut,
        refits=partitions.refits,
        settings=stored_settings,
        side=side,
        propensities=dataset.propensities,
        source_counts={**dataset.counts, **partitions.counts, **side_counts},
        source_fingerprints=_hash_sources(unfiltered),
        notes=dataset.notes,
        citations=dataset.citations + shift_class.citations,
        simulated=dataset.simulated,
    )
    if not config.social_noise:
        # All leaks were just removed. Filling the cached property saves the audit a second search.
        vars(split)["side_leaks"] = []
    return split


def _normalize_dataset(dataset: Dataset) -> tuple[Dataset, list[pd.DataFrame]]:
    """Return the dataset with aligned frames and no duplicates, and all its observed pairs.

    The interactions of predefined OOD partitions are removed from `log`, because they are not in
    distribution.
    """
    frames = {"log": dataset.log, **dataset.given}
    frames = {name: frame.filter([*PAIR_COLUMNS, "time"]) for name, frame in frames.items()}
    if dataset.unbiased is not None:
        unbiased = dataset.unbiased[[*PAIR_COLUMNS, "relevant"]]
        frames["unbiased"] = unbiased.astype({"relevant": bool})
    if any(map(has_missing_ids, frames.values())):
        raise ShiftrecError(
            f"{dataset.name} has interactions without a user or an item. Remove them."
        )
    frames = {name: merge_duplicates(frame) for name, frame in align_frames(frames).items()}
    given = {name: frames[name] for name in dataset.given}
    ood_frames = [frame for name, frame in given.items() if name.endswith("ood")]
    iid_frames = [frame for name, frame in given.items() if not name.endswith("ood")]
    log = exclude_pairs(frames["log"], *(exclude_pairs(ood, *iid_frames) for ood in ood_frames))
    if log.empty:
        raise ShiftrecError(
            f"{dataset.name} has no interactions to train on. Check its files and filters."
        )
    duplicate_count = len(dataset.log) - len(frames["log"])
    removed = {
        "repeats_merged": dataset.counts.get("repeats_merged", 0) + duplicate_count,
        "given_ood_removed_from_log": len(frames["log"]) - len(log),
    }
    counts = {**dataset.counts, **{name: count for name, count in removed.items() if count}}
    counts["min_item_rows"] = compute_min_item_degree(frames["log"])
    dataset = replace(dataset, log=log, given=given, unbiased=frames.get("unbiased"), counts=counts)
    return dataset, list(frames.values())


def _match_tests(
    partitions: Partitions, settings: Mapping[str, Any], sampler: HashSampler, title: str
) -> tuple[pd.DataFrame, pd.DataFrame | None, bool]:
    """Return the IID test, the OOD test, and whether they are matched."""
    train, severity = partitions.train, settings.get("severity")
    matcher = Matcher(train, partitions.pool_iid, partitions.pool_ood, sampler)
    hint = "Use a dataset with more interactions per user and item"
    has_cut_setting = partitions.cut is not None and "cut" in settings
    hint += ", another `cut`, or the temporal-user shift." if has_cut_setting else "."
    if settings.get("control") == "bursts":
        hint += " A user needs 3 past bursts, or 3 past interactions with `control='rows'`."
    for pool, warm in ((matcher.pool_ood, matcher.warm_ood), (matcher.pool_iid, matcher.warm_iid)):
        if pool is not None and len(pool) and warm.empty:
            user_count, item_count = (count_cold(pool, train, column) for column in PAIR_COLUMNS)
            raise UnsupportedShift(
                f"{title} has no warm test pair: {user_count:,} cold user(s) and {item_count:,} "
                f"cold item(s) have no training interaction. {hint}"
            )
    has_single_test = partitions.pool_ood is None and severity is None
    burst_matcher = matcher.match_bursts(partitions.bursts)
    if (sizes := burst_matcher.compute_sizes()).any() and not has_single_test:
        return burst_matcher.draw_iid(sizes), burst_matcher.draw_ood(sizes, severity), True
    if not partitions.may_stay_unmatched:
        raise UnsupportedShift(f"{title} has no user with interactions for both tests. {hint}")
    if matcher.warm_iid.empty or matcher.warm_ood.empty:
        raise UnsupportedShift(
            f"{title} has a test with no relevant interaction outside training. {hint}"
        )
    return matcher.warm_iid, None if has_single_test else matcher.warm_ood, False


def _prepare_side_information(
    dataset: Dataset, partitions: Partitions
) -> tuple[SideInformation, dict[str, int]]:
    """Return the side information without times, future rows or held-out pairs, and the counts."""
    side, cut_counts = cut_side_information(partitions.side or dataset.side, partitions.cut)
    leaks, counts = find_side_leaks(side, partitions.frames), Counter(cut_counts)
    for leak in leaks:
        counts[f"held_out_pairs_removed_{leak.source}"] += leak.pair_count
    return remove_side_leaks(side, leaks), counts


def _hash_sources(dataset: Dataset) -> dict[str, str]:
    frames = {"log": dataset.log, "unbiased": dataset.unbiased, **dataset.side.frames}
    frames["train"] = dataset.given.get("train")
    return {name: hash_frames({name: f}) for name, f in frames.items() if f is not None}
