"""The interactions that a recommender is fitted on. They include no test interaction."""

from dataclasses import dataclass, field

import pandas as pd

from ...common.errors import ShiftrecError, UnknownNameError
from ...common.records import format_criterion
from ...splits import Dataset, SideInformation, Split
from ...splits.interactions import (
    PAIR_COLUMNS,
    align_frames,
    merge_duplicates,
)
from ...splits.sampling import HashSampler
from ...splits.shifts.holdout import separate_validation
from ...splits.side_times import cut_side_information

SELECTIONS = ("iid", "ood", "last")


@dataclass(frozen=True, eq=False)
class FitInputs:
    """The training and validation interactions of one training."""

    train: pd.DataFrame
    side: SideInformation
    seen: pd.DataFrame
    """The pairs that are never recommended: all training and validation interactions."""
    validations: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Validation interactions by selection criterion. With none, all steps are trained."""
    primary_criterion: str = "last"
    """The criterion whose checkpoint the recommender uses."""
    refit_train: pd.DataFrame | None = None
    """The interactions of a second training, which lasts for the selected number of epochs."""
    candidates: pd.Index | None = None
    sample_seed: int = 0
    """The seed of the sample of users that validation ranks."""


def build_split_inputs(split: Split, selections: tuple[str, ...]) -> FitInputs:
    """Return the inputs of one training that serves `selections`, of which the first is primary."""
    primary = selections[0]
    if primary not in SELECTIONS:
        raise UnknownNameError("selection", primary, SELECTIONS)
    validations = {"iid": split.valid_iid} if "iid" in selections else {}
    if "ood" in selections:
        for severity, interactions in split.get_ood_validations().items():
            validations[format_criterion("ood", severity)] = interactions
    primary_criterion = format_criterion(primary, split.severity)
    if primary == "last":
        train = pd.concat([split.train, split.valid_iid])
    elif primary_criterion in validations:
        train = split.get_selection_train(primary)
    else:
        raise ShiftrecError(
            "`selection='ood'` needs an OOD validation set, and the split has none."
        )
    return FitInputs(
        train,
        split.side,
        split.get_seen_pairs(),
        validations,
        primary_criterion,
        refit_train=split.train if split.refits and primary == "ood" else None,
        candidates=split.candidates,
        sample_seed=split.seed,
    )


def build_dataset_inputs(dataset: Dataset, needs_validation: bool, seed: int) -> FitInputs:
    """Return the dataset's log, with a validation set held out if `needs_validation`."""
    log = merge_duplicates(
        align_frames({"log": dataset.log.filter([*PAIR_COLUMNS, "time"])})["log"]
    )
    side = cut_side_information(dataset.side)[0]
    if needs_validation:
        train, validation = separate_validation(log, HashSampler(seed))
        if len(validation):
            return FitInputs(train, side, log, {"iid": validation}, "iid")
    return FitInputs(log, side, log)
