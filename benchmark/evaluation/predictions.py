"""Conversion of external predictions to a ranking under the rules that built-in models follow."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...common.errors import ShiftrecError
from ...models.backends.top_k import compute_tie_breakers
from ...models.ranking import NO_ITEM, Ranking
from ...splits import TestSet
from .indexed_tests import IndexedTests


class ExternalRanking:
    """The `ranking` of the candidate items in `predictions`, with `counts` and `warnings`.

    Args:
        predictions: The columns `user`, `item` and `score`, with the split's own ids.
        seed: The seed that breaks ties between scores.
    """

    def __init__(
        self, predictions: pd.DataFrame, tests: IndexedTests, list_length: int, seed: int
    ) -> None:
        self._tests = tests
        self.counts: dict[str, int | float] = {}
        self.warnings: list[str] = []
        self._count_unknown_ids(predictions)
        pairs = self._select_candidates(predictions)
        pairs["tie"] = compute_tie_breakers(
            seed, pairs["user"].to_numpy(), pairs["item"].to_numpy()
        )
        pairs = pairs.sort_values(["user", "score", "tie"], ascending=[True, False, False])
        top = pairs.assign(column=pairs.groupby("user").cumcount()).query(f"column < {list_length}")
        lists = np.full((len(tests.id_index.user_ids), list_length), NO_ITEM, np.int32)
        lists[top["user"], top["column"]] = top["item"]
        exposed_scores = tests.exposed_pairs.merge(pairs, how="left", on=["user", "item"])["score"]
        self.ranking = Ranking(lists, exposed_scores.fillna(-np.inf).to_numpy(float))
        self._count_incomplete_lists()
        self._record_count(
            "unscored_exposed_pairs",
            exposed_scores.isna().sum(),
            "exposed pairs have no score, and rank last",
        )

    def _record_count(self, name: str, count: int, warning: str) -> None:
        self.counts[name] = int(count)
        if count:
            self.warnings.append(f"{count:,} {warning}.")

    def _count_unknown_ids(self, predictions: pd.DataFrame) -> None:
        for column in ("user", "item"):
            ids = pd.Index(predictions[column].unique(), dtype="str")
            known_ids = self._tests.split.train[column].cat.categories
            unknown_ids = ids.difference(known_ids)
            if len(unknown_ids) == len(ids):
                raise ShiftrecError(
                    f"No {column} of `predictions` (such as {list(ids[:3])}) is in the split, "
                    f"whose ids begin with {list(known_ids[:3])}. Write the split's own ids, "
                    "not a framework's indices."
                )
            warning = f"{column} ids such as {list(unknown_ids[:3])} are unknown, and were dropped"
            self._record_count(f"unknown_{column}s", len(unknown_ids), warning)

    def _select_candidates(self, predictions: pd.DataFrame) -> pd.DataFrame:
        mask, (users, items) = self._tests.mask, self._tests.id_index.encode_pairs(predictions)
        is_candidate = (users >= 0) & (items >= 0) & ~mask.excluded_items[items]
        is_seen = is_candidate & mask.seen[users, items]
        self.counts["seen_rows_dropped"] = int(is_seen.sum())
        self.counts["unrankable_rows_dropped"] = int((~is_candidate).sum())
        columns = {"user": users, "item": items, "score": predictions["score"].to_numpy(float)}
        return pd.DataFrame(columns)[is_candidate & ~is_seen]

    def _get_lists(self, tests: Iterable[TestSet]) -> NDArray[np.int32]:
        users = np.concatenate(
            [self._tests.get_ground_truth(test).distinct_users for test in tests]
        )
        return self.ranking.lists[np.unique(users[users >= 0])]

    def _count_incomplete_lists(self) -> None:
        lists = self._get_lists(self._tests.all_tests)
        is_empty = lists[:, 0] == NO_ITEM
        primary_count = int(
            (self._get_lists(self._tests.primary_tests.values())[:, 0] == NO_ITEM).sum()
        )
        self.counts["missing_headline_users"] = primary_count
        self._record_count(
            "missing_users",
            is_empty.sum(),
            f"test users have no list, and score zero ({primary_count:,} in the primary tests)",
        )
        self._record_count(
            "short_lists",
            (~is_empty & (lists[:, -1] == NO_ITEM)).sum(),
            f"lists have fewer than {lists.shape[1]} candidate items",
        )
