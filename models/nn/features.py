"""The encoding of numeric, categorical and text features of items as one matrix."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.sparse import coo_array

from ...common.errors import ShiftrecError
from .layers import compute_truncated_svd

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TFIDF_COLUMNS = 128
"""The maximum width of the encoded categories, and of the TF-IDF encoding of the text."""


def get_default_text_encoder() -> str:
    """Return `SENTENCE_MODEL` if sentence-transformers is installed, and otherwise "tfidf"."""
    return SENTENCE_MODEL if find_spec("sentence_transformers") else "tfidf"


def encode_features(features: pd.DataFrame, text_encoder: str) -> torch.Tensor:
    """Encode item features as centered columns, with a mean square of 1 for each feature type.

    Args:
        features: One row per item. Columns that are neither numeric nor categorical are text.
            A missing number is replaced by its column's mean.
        text_encoder: "tfidf", or the name of a sentence-transformers model.

    Returns:
        A float32 tensor of shape (n_items, n_columns).

    Raises:
        ShiftrecError: If all items have equal features, or if the text encoder cannot be loaded.
    """
    features = features.reset_index(drop=True)
    numbers = features.select_dtypes(["number", "bool"]).astype(float)
    categories = features.select_dtypes("category")
    texts = features.drop(columns=[*numbers, *categories])
    blocks = [((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()]
    if categories.shape[1]:
        terms = [f"{name}=" + values.dropna().astype(str) for name, values in categories.items()]
        blocks.append(_compute_tfidf(pd.concat(terms), len(features)))
    if texts.shape[1]:
        fields = pd.concat([values.dropna().astype(str) for _, values in texts.items()])
        blocks.append(_encode_text(fields, len(features), text_encoder))
    centered = [block - block.mean(0) for block in blocks if block.size]
    scaled = [block / block.std() for block in centered if block.std() > 1e-6]
    if not scaled:
        raise ShiftrecError(
            f"The item features {list(features.columns)} do not tell any two items apart. Check "
            "that their item ids match those of the interactions."
        )
    return torch.tensor(np.hstack(scaled), dtype=torch.float32)


def _encode_text(fields: pd.Series, n_items: int, encoder: str) -> NDArray[np.floating]:
    if encoder == "tfidf" or fields.empty:
        # The object dtype selects Python's regex engine. In Arrow's, \w matches only ASCII.
        words = fields.astype(object).str.casefold().str.findall(r"\w+").explode().dropna()
        return _compute_tfidf(words, n_items)
    try:
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(encoder, device="cpu")
    except (ImportError, OSError) as error:
        raise ShiftrecError(
            f"Cannot load the text encoder {encoder!r} ({error}). Install the 'text' extra and "
            "check the name, or pass `settings={'text_encoder': 'tfidf'}`."
        ) from error
    vectors = pd.DataFrame(model.encode(fields.tolist()), index=fields.index)
    return vectors.groupby(level=0).mean().reindex(range(n_items), fill_value=0).to_numpy()


def _compute_tfidf(terms: pd.Series, n_items: int) -> NDArray[np.floating]:
    """Return unit-length TF-IDF rows for `terms` indexed by item, reduced by SVD if too wide."""
    term_indices, vocabulary = pd.factorize(terms, sort=True)
    shape = (n_items, len(vocabulary))
    matrix = coo_array((np.ones(len(terms), np.float32), (terms.index, term_indices)), shape=shape)
    matrix.sum_duplicates()
    idf = 1 + np.log(n_items / np.bincount(matrix.col, minlength=shape[1]))
    values = (1 + np.log(matrix.data)) * idf[matrix.col]
    matrix.data = values / np.sqrt(np.bincount(matrix.row, values**2))[matrix.row]
    if shape[1] <= MAX_TFIDF_COLUMNS:
        return matrix.toarray()
    left_vectors, singular_values, _ = compute_truncated_svd(matrix, MAX_TFIDF_COLUMNS)
    return (left_vectors * singular_values).numpy()
