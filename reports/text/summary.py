"""The sentences that summarize the results of a comparison."""

from itertools import pairwise
from math import isnan, nan

from ...metrics.registry import get_built_in_descriptors
from ..comparison import Comparison
from ..formatting import format_interval, format_number, join_names
from ..metrics import get_family
from ..statistics import ALPHA, POWER
from . import captions

# LightGCN's mean drop on the Yelp2018 sets of the CausalDiffRec paper, which has no split script.
PUBLISHED_DROP = 0.2903


def summarize_comparison(comparison: Comparison) -> list[str]:
    """Return the main results as a list of short paragraphs."""
    problems = captions.summarize_problems([comparison])
    if not comparison.runs:
        return ["No run finished.", problems]
    paragraphs = [
        _describe_best_model(comparison),
        problems,
        captions.describe_missing_drop(comparison),
        _describe_drops(comparison),
        _describe_baseline_tests(comparison),
        _describe_rank_correlation(comparison),
        _describe_published_drop(comparison),
    ]
    return list(filter(None, paragraphs))


def compute_kendall_tau(comparison: Comparison) -> float:
    """Return Kendall's tau-b between the IID and OOD rankings, or NaN for fewer than two models."""
    scores = comparison.get_scores()[["iid", "ood"]].dropna()
    return scores["iid"].corr(scores["ood"], method="kendall") if len(scores) > 1 else nan


def find_published_model(comparison: Comparison) -> str | None:
    """Return the display name of the model to which `PUBLISHED_DROP` applies, if there is one."""
    split = comparison.split
    if (split.dataset, split.shift, split.noise) != ("yelp2018", "popularity", None):
        return None
    if get_family(comparison.metric) not in get_built_in_descriptors():
        return None
    return next((run.name for run in comparison.finished_runs if run.model == "lightgcn"), None)


def _describe_best_model(comparison: Comparison) -> str:
    kind, scores = comparison.primary_test.kind, comparison.get_scores()
    best_score = scores[kind].max()
    names = list(scores.loc[scores[kind] == best_score, "model"])
    if len(comparison.runs) == 1:
        predicate = "has its"
    else:
        predicate = "tie for the highest" if len(names) > 1 else "has the highest"
    qualifier = "" if comparison.is_matched else " on the unmatched test set"
    score_name = captions.format_primary_score(comparison)
    return f"{join_names(names)} {predicate} {score_name}{qualifier}, at {best_score:.4f}."


def _describe_drops(comparison: Comparison) -> str:
    """Describe the drops of the best model and of the baseline."""
    summary = comparison.summary()
    rows = summary[(summary.index == 0) | (summary["model"] == comparison.baseline)]
    return " ".join(
        f"{row['model']} scores {row['iid']:.4f} IID and {row['ood']:.4f} OOD, a drop of "
        f"{format_number(100 * row['drop'], '.1f')}% "
        f"(95% interval {format_interval(row['low'], row['high'])})."
        for row in rows.dropna(subset="drop").to_dict("records")
    )


def _describe_baseline_tests(comparison: Comparison) -> str:
    tests = comparison.sort_by_rank(comparison.get_tests(comparison.metric))
    if tests.empty:
        return ""
    names = list(tests.loc[(tests["gain_p"] < ALPHA) & (tests["gain"] > 0), "model"])
    subject = join_names(names) if names else "No model"
    verb = "score" if len(names) > 1 else "scores"
    test_prefix = f"{comparison.primary_test_label} " * comparison.split.record.iid_test_known
    result = (
        f"{subject} {verb} significantly above {comparison.baseline} on the {test_prefix}test set "
        f"(paired test {captions.describe_variance_sources(comparison)}, Holm-adjusted)."
    )
    detectable = tests.loc[tests["is_primary"], "detectable_gain"].median()
    if names or isnan(detectable):
        return result
    return (
        f"{result} For the median model, the smallest difference that the test finds with "
        f"{POWER:.0%} power is {detectable:.4f}."
    )


def _describe_rank_correlation(comparison: Comparison) -> str:
    tau = compute_kendall_tau(comparison)
    if isnan(tau):
        return ""
    iid_scores = comparison.get_scores().set_index("model")["iid"].dropna()
    text = (
        f"Kendall's tau between the IID and OOD rankings of the {len(iid_scores)} models is "
        f"{format_number(tau, '.2f')}."
    )
    if iid_scores.max() > iid_scores.iloc[0]:
        text += f" {iid_scores.idxmax()} ranks first on the IID test set."
    return text


def _describe_published_drop(comparison: Comparison) -> str:
    """Describe the severity at which the measured drop first reaches `PUBLISHED_DROP`."""
    if (name := find_published_model(comparison)) is None:
        return ""
    drops = comparison.drops()
    points = drops.loc[drops["model"] == name, ["severity", "drop"]].to_numpy()
    for (left, left_drop), (right, right_drop) in pairwise(points):
        if left_drop < PUBLISHED_DROP <= right_drop:
            fraction = (PUBLISHED_DROP - left_drop) / (right_drop - left_drop)
            return (
                f"{name}'s drop reaches {PUBLISHED_DROP:.2%}, the mean that the CausalDiffRec "
                "paper reports on its own Yelp2018 sets, near severity "
                f"{left + (right - left) * fraction:.2f} (interpolated)."
            )
    return ""
