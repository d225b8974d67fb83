"""An ordering of users and items that gives graph neighbours nearby indices."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .interactions import PAIR_COLUMNS, count_degrees, get_codes, get_ids, sort_pairs
from .sampling import HashSampler

SIGNATURE_BITS = 16
SMOOTHING_ITERATIONS = 6


def reorder_by_community(interactions: pd.DataFrame) -> pd.DataFrame:
    """Reorder the categories of an aligned frame, so that propagation has fewer cache misses.

    Random vectors that are averaged over the graph converge within a community, so the signs of
    their centred coordinates identify it. The order must not depend on the processor, because a
    checkpoint's indices have to mean the same on every machine.
    """
    user_degrees, item_degrees = (
        count_degrees(interactions, column)[:, None].astype(np.float32) for column in PAIR_COLUMNS
    )
    codes = tuple(get_codes(interactions, column) for column in PAIR_COLUMNS)
    matrix = csr_array((np.ones(len(interactions), np.float32), codes))
    values = HashSampler(0).draw_uniform(np.arange(len(user_degrees) * SIGNATURE_BITS), "locality")
    user_vectors = values.astype(np.float32).reshape(-1, SIGNATURE_BITS)
    for _ in range(SMOOTHING_ITERATIONS):
        item_vectors = matrix.T @ user_vectors / item_degrees
        user_vectors = matrix @ item_vectors / user_degrees
    medians = np.median(user_vectors, axis=0)
    columns = {
        column: interactions[column].cat.reorder_categories(
            get_ids(interactions, column)[np.lexsort((vectors > medians).T)]
        )
        for column, vectors in zip(PAIR_COLUMNS, (user_vectors, item_vectors), strict=True)
    }
    return sort_pairs(interactions.assign(**columns))
