"""Readers of the directory layouts in which well-known datasets are published."""

import hashlib
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ....common.arrays import FloatArray
from ....common.errors import ShiftrecError
from ...dataset import Dataset, SideInformation
from ...readers.column_names import ITEM_FEATURE_SCHEMA
from ...readers.file_format import FileFormat
from ...readers.interactions import concat_interactions, read_interactions
from ...readers.side_information import read_item_features, read_social_graph
from ...readers.table import Table, read_table
from ...readers.values import read_strings
from ..catalog import DATASETS
from .files import DatasetFiles

LayoutReader: TypeAlias = Callable[[DatasetFiles], Dataset]

MAX_TAGS_PER_ARTIST = 10
ML_100K_GENRES = (
    "unknown Action Adventure Animation Children Comedy Crime Documentary Drama Fantasy Film-Noir "
    "Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


def find_layout_reader(files: DatasetFiles) -> LayoutReader | None:
    """Return the reader of the directory's published layout, unless explicit roles override it."""
    if files.list_explicit_files("log") or files.list_explicit_partition_roles():
        return None
    for patterns, reader in LAYOUT_READERS.items():
        has_text_copy = reader is _read_gbsr and files.find_file("train.txt")
        if all(map(files.find_file, patterns)) and not has_text_copy:
            return reader
    return None


def _read_metadata(
    files: DatasetFiles, path: Path, column_count: int, separator: str, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Return the first `column_count` columns of a metadata file as strings, labeled from 0."""

    def read_keyed_table(path: Path, file_format: FileFormat) -> Table:
        return read_table(path, {"key": (*ITEM_FEATURE_SCHEMA["item"], "tagid")}, file_format)

    table = files.read_file(
        path, "item_features", read_keyed_table, separator=separator, encoding=encoding
    )
    if table.column_count < column_count:
        raise ShiftrecError(
            f"{path} has {table.column_count} column(s); expected {column_count} columns. Restore "
            "the published file."
        )
    return pd.DataFrame(
        {index: read_strings(table, index).to_pandas() for index in range(column_count)}
    )


def _build_features(item_ids: pd.Series, **columns: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"item": item_ids.astype("str").astype("category"), **columns})


def _build_pairs(users: np.ndarray, neighbors: np.ndarray, column: str = "item") -> pd.DataFrame:
    return pd.DataFrame({"user": users, column: neighbors}).astype("str").astype("category")


def _read_interaction_files(
    files: DatasetFiles, pattern: str, role: str = "log", **defaults: str
) -> pd.DataFrame:
    """Concatenate the files that match the glob `pattern`, of which there must be at least one."""
    paths = files.find_files(pattern) or [files.require_file(pattern)]
    frames = [files.read_file(path, role, read_interactions, **defaults) for path in paths]
    return concat_interactions(frames).filter(["user", "item", "rating", "time"])


def _read_optional_social_graph(files: DatasetFiles, file_name: str) -> pd.DataFrame | None:
    path = files.find_file(file_name)
    return files.read_file(path, "social", read_social_graph, encoding="utf-8") if path else None


def _read_movielens_100k(files: DatasetFiles) -> Dataset:
    features = None
    if path := files.find_file("u.item"):
        movies = _read_metadata(files, path, 24, "|", "latin-1")
        genre_masks, names = movies.iloc[:, 5:].to_numpy() == "1", np.array(ML_100K_GENRES.split())
        genres = pd.Series([" ".join(names[mask]) for mask in genre_masks])
        features = _build_features(movies[0], title=movies[1], genres=genres)
    interactions = _read_interaction_files(files, "u.data", columns="user,item,rating,time")
    return Dataset("", interactions, side=SideInformation(item_features=features))


def _read_movielens(files: DatasetFiles) -> Dataset:
    """Read MovieLens without its tags, many of which postdate any temporal cut."""
    if (path := files.find_file("movies.dat")) and files.find_file("ratings.dat"):
        movies = _read_metadata(files, path, 3, "::", "latin-1")
        interactions = _read_interaction_files(
            files, "ratings.dat", columns="user,item,rating,time"
        )
    else:
        movies = _read_metadata(files, files.require_file("movies.csv"), 3, ",")
        interactions = _read_interaction_files(files, "ratings.csv")
    genres = movies[2].str.replace("|", " ").replace("(no genres listed)", None)
    features = _build_features(movies[0], title=movies[1], genres=genres)
    return Dataset("", interactions, side=SideInformation(item_features=features))


def _read_lastfm(files: DatasetFiles) -> Dataset:
    interactions, features = _read_interaction_files(files, "user_artists.dat"), None
    if path := files.find_file("artists.dat"):
        artists = _read_metadata(files, path, 2, "\t")
        features = _build_features(artists[0], name=artists[1])
        if path := files.find_file("user_taggedartists.dat"):
            features["tags"] = artists[0].map(_read_lastfm_tags(files, path))
    links = _read_optional_social_graph(files, "user_friends.dat")
    return Dataset("", interactions, side=SideInformation(links, item_features=features))


def _read_lastfm_tags(files: DatasetFiles, assignment_path: Path) -> pd.Series:
    """Return each artist's most frequent tags as comma-separated text, indexed by artist id."""
    tags = _read_metadata(files, files.require_file("tags.dat"), 2, "\t", "latin-1")
    assignments = _read_metadata(files, assignment_path, 3, "\t")
    counts = (
        assignments.set_axis(["user", "artist", "tag"], axis="columns")
        .groupby(["artist", "tag"])
        .size()
    )
    ranked = counts.sort_values(ascending=False, kind="stable").reset_index(name="count")
    top_tags = ranked.groupby("artist").head(MAX_TAGS_PER_ARTIST)
    return top_tags["tag"].map(tags.set_index(0)[1]).groupby(top_tags["artist"]).agg(", ".join)


def _read_matrix(path: Path, file_format: FileFormat) -> FloatArray:
    try:
        return np.loadtxt(path, ndmin=2, encoding=file_format.encoding)
    except (OSError, ValueError) as error:
        raise ShiftrecError(
            f"Cannot read the matrix {path}: {error}. Restore the published file."
        ) from error


def _read_nonzero_entries(
    files: DatasetFiles, file_name: str, role: str, value_column: str
) -> pd.DataFrame:
    """Return `user`, `item` and `value_column` for the nonzero entries of a user-item matrix."""
    matrix = files.read_file(files.require_file(file_name), role, _read_matrix)
    users, items = matrix.nonzero()
    return _build_pairs(users, items).assign(**{value_column: matrix[users, items]})


def _read_coat(files: DatasetFiles) -> Dataset:
    interactions = _read_nonzero_entries(files, "train.ascii", "log", "rating")
    unbiased = _read_nonzero_entries(files, "test.ascii", "unbiased", "rating")
    features = propensities = None
    if path := files.find_file("**/item_features.ascii"):
        indicators = pd.DataFrame(files.read_file(path, "item_features", _read_matrix))
        features = _build_features(
            indicators.index.to_series(), **indicators.add_prefix("feature_")
        )
    if files.find_file("propensities.ascii"):
        propensities = _read_nonzero_entries(
            files, "propensities.ascii", "propensities", "propensity"
        )
    side = SideInformation(item_features=features)
    return Dataset("", interactions, unbiased=unbiased, propensities=propensities, side=side)


def _read_kuairec(files: DatasetFiles) -> Dataset:
    features = None
    if path := files.find_file("item_categories.csv"):
        videos = _read_metadata(files, path, 2, ",")
        tag_ids = videos[1].str.findall(r"\d+")
        tags = tag_ids.map(lambda ids: " ".join(f"tag{tag_id}" for tag_id in ids))
        features = _build_features(videos[0], tags=tags)
    interactions = _read_interaction_files(files, "big_matrix.csv")
    unbiased = _read_interaction_files(files, "small_matrix.csv", "unbiased")
    links = _read_optional_social_graph(files, "social_network.csv")
    side = SideInformation(links, item_features=features)
    return Dataset("", interactions, unbiased=unbiased, side=side)


def _read_kuairand(files: DatasetFiles) -> Dataset:
    interactions = _read_interaction_files(files, "log_standard_*.csv")
    unbiased = _read_interaction_files(files, "log_random_*.csv", "unbiased")
    return Dataset("", interactions, unbiased=unbiased)


def _read_yahoo_r3(files: DatasetFiles) -> Dataset:
    read_ratings = partial(_read_interaction_files, files, columns="user,item,rating")
    interactions = read_ratings("ydata-*-train.txt")
    return Dataset("", interactions, unbiased=read_ratings("ydata-*-test.txt", "unbiased"))


def _read_food(files: DatasetFiles) -> Dataset:
    """Read Food.com's raw interactions, of which its train and test files are a filtered subset."""
    return Dataset("", _read_interaction_files(files, "RAW_interactions.csv"))


def _read_rechorus(files: DatasetFiles) -> Dataset:
    """Read ReChorus's three files as unsplit interactions.

    The related-item columns are excluded, because they are derived from purchases.
    """
    interactions = concat_interactions(
        [
            _read_interaction_files(files, file_name, rating_column="none")
            for file_name in ("train.csv", "dev.csv", "test.csv")
        ]
    )
    metadata_path = files.require_file("item_meta.csv")
    metadata = files.read_file(metadata_path, "item_features", read_item_features, encoding="utf-8")
    metadata, index_path = metadata.filter(regex="^(item$|i_)"), files.require_file("*.item2index")
    asins = _read_metadata(files, index_path, 2, "\t").set_index(1)[0]
    texts = _read_metadata(files, index_path.with_suffix(".text"), 2, "\t").set_index(0)[1]
    features = metadata.assign(text=metadata["item"].astype("str").map(asins).map(texts))
    return Dataset("", interactions, side=SideInformation(item_features=features))


def _read_verified_pickle(
    files: DatasetFiles, file_name: str, role: str, neighbor_column: str
) -> pd.DataFrame:
    """Read pickled adjacency lists. Unpickling runs code, so the catalog checksum must match."""
    path = files.require_file(file_name)
    content = files.read_file(path, role, lambda path, _: path.read_bytes())
    expected_checksums = {file.checksum for file in DATASETS["gbsr-douban-book"].files}
    if f"sha256:{hashlib.sha256(content).hexdigest()}" not in expected_checksums:
        raise ShiftrecError(
            f"{path} does not match the checksum of the published file, and other pickles are "
            "never opened. Supply train.txt, test.txt and social.txt as adjacency lists instead."
        )
    adjacency = np.load(io.BytesIO(content), allow_pickle=True).item()
    pairs = np.array(
        [(user, neighbor) for user, neighbors in adjacency.items() for neighbor in neighbors]
    )
    return _build_pairs(pairs[:, 0], pairs[:, 1], neighbor_column)


def _read_gbsr(files: DatasetFiles) -> Dataset:
    train = _read_verified_pickle(files, "traindata.npy", "train", "item")
    test = _read_verified_pickle(files, "testdata.npy", "test_iid", "item")
    side = SideInformation(_read_verified_pickle(files, "user_users_d.npy", "social", "friend"))
    partitions = {"train": train, "test_iid": test}
    return Dataset("", concat_interactions([train, test]), partitions, side=side)


LAYOUT_READERS: dict[tuple[str, ...], LayoutReader] = {
    ("u.data",): _read_movielens_100k,
    ("ratings.dat", "movies.dat"): _read_movielens,
    ("ratings.csv", "movies.csv"): _read_movielens,
    ("user_artists.dat",): _read_lastfm,
    ("train.ascii",): _read_coat,
    ("big_matrix.csv",): _read_kuairec,
    ("log_random_*.csv",): _read_kuairand,
    ("ydata-ymusic-*-train.txt",): _read_yahoo_r3,
    ("RAW_interactions.csv",): _read_food,
    ("*.item2index", "item_meta.csv"): _read_rechorus,
    ("traindata.npy",): _read_gbsr,
}
"""The reader of each layout, by the glob patterns of the files that identify the layout."""
