"""Warnings about a run. They are displayed, and never used for selection."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...common.arrays import IndexArray
from ...metrics.accuracy import Recall
from ...models.config import SearchSpace
from ...models.ranking import Ranking
from ...models.recommender.ground_truth import GroundTruth
from ...models.recommender.training import TrainingRecord
from .evaluator import Evaluator

MIN_STANDARD_ERRORS = 2
MAX_TIED_FRACTION = 0.5


def list_cutoff_warnings(evaluator: Evaluator) -> list[str]:
    """Return a warning for each cut-off that covers all candidates of most users."""
    _, candidate_counts = _get_primary_test(evaluator)
    return [
        f"Most users have at most {cutoff} items to rank, so metrics at {cutoff} are uninformative."
        for cutoff in evaluator.cutoffs
        if np.median(candidate_counts) <= cutoff
    ]


def find_ranking_problems(evaluator: Evaluator, ranking: Ranking) -> dict[str, str]:
    """Return a warning for each key of `PROBLEMS` that `ranking` has."""
    (truth, candidate_counts), cutoff = _get_primary_test(evaluator), evaluator.primary_cutoff
    test = truth.rank_interactions(ranking, cutoff)
    warm_fractions = np.bincount(test.users, truth.is_warm) / test.relevant_counts
    chance = warm_fractions * np.minimum(cutoff / candidate_counts.clip(min=1), 1)
    recalls = Recall().compute_values(test)
    gains = recalls - chance
    if gains.mean() <= MIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
        return {
            "collapsed": f"Not clearly better than random: Recall@{cutoff} is "
            f"{recalls.mean():.4f}, where chance is {chance.mean():.4f}."
        }
    if ranking.tied_fraction > MAX_TIED_FRACTION:
        return {"collapsed": f"All scores are equal in {ranking.tied_fraction:.0%} of the lists."}
    return {}


def find_training_problems(training: TrainingRecord, criterion: str) -> dict[str, str]:
    """Return a warning for each key of `PROBLEMS` that the checkpoint of `criterion` has."""
    checkpoint, curve = training.checkpoints[criterion], training.curve
    if checkpoint.is_improving:
        return {
            "unconverged": "Validation was still improving at the step limit: train for longer."
        }
    if checkpoint.score is not None and len(curve) > 1 and checkpoint.step == curve[0]["step"]:
        return {
            "first checkpoint": f"The first checkpoint, at step {checkpoint.step:,} of "
            f"{training.max_steps:,}, was the best: further training did not improve validation."
        }
    return {}


def find_tuning_problems(space: SearchSpace, tuned_settings: Mapping[str, Any]) -> dict[str, str]:
    """Return a warning for each key of `PROBLEMS` that the result of a search has."""
    settings = [f"{k}={v}" for k, v in tuned_settings.items() if space[k].is_at_boundary(v)]
    warning = f"A better value may lie outside the search space, for {', '.join(settings)}."
    return {"search boundary": warning} if settings else {}


def _get_primary_test(evaluator: Evaluator) -> tuple[GroundTruth, IndexArray]:
    """Return the primary IID test, or else the OOD test, and its users' candidate counts."""
    tests = evaluator.tests
    truth = tests.get_ground_truth(tests.primary_tests.get("iid") or tests.primary_tests["ood"])
    return truth, tests.mask.count_candidates()[truth.distinct_users]
