"""`load_dataset`, which reads a named dataset, a file, a directory or a frame."""

import logging
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...common.errors import ShiftrecError, UnknownNameError
from ..dataset import Dataset
from ..readers.file_names import DATA_SUFFIX
from ..readers.interactions import read_interactions
from ..readers.streams import MEMORY_HINT
from .catalog import DATASETS, CatalogEntry
from .downloads import open_dataset
from .filters import apply_filters, list_linked_items
from .layouts.assembly import (
    assemble_dataset,
    attach_auxiliary_files,
    find_data_directory,
    read_dataset_files,
)
from .layouts.files import DatasetFiles
from .layouts.roles import find_side_file
from .options import ReadOptions
from .synthetic import simulate

logger = logging.getLogger(__name__)


def load_dataset(source: str | Path | pd.DataFrame, options: ReadOptions | None = None) -> Dataset:
    """Read a dataset, attach its side information and apply the filters.

    Args:
        source: A name in `DATASETS`, an interaction file, a dataset directory, or a frame of
            interactions. A name takes precedence over a path: pass "./coat" for such a directory.
        options: File roles, formats and filters. By default, roles and formats are detected.
    Returns:
        A dataset whose `log` has each positive pair once, as `user`, `item` and any `time`, and
        whose `counts` has the number of rows read and the number that each filter removed.
    Raises:
        ShiftrecError: If the source is unknown, a file is invalid or ambiguous, a download fails,
            or a filter removes every interaction.
    """
    options = options or ReadOptions()
    try:
        if isinstance(source, pd.DataFrame):
            dataset = assemble_dataset({"log": read_interactions(source, options)})
            dataset = _complete_dataset(replace(dataset, name="frame"), DatasetFiles(None, options))
        elif str(source) in DATASETS and (isinstance(source, str) or not source.exists()):
            dataset, options = _read_named(str(source), options)
        else:
            dataset = _read_path(Path(source).expanduser(), options)
        dataset = replace(dataset, name=options.name or dataset.name)
        for note in dataset.notes:
            logger.warning("%s: %s", dataset.name, note.detail)
        dataset = apply_filters(dataset, options)
    except MemoryError as error:
        raise ShiftrecError(
            f"The dataset does not fit in the available memory. {MEMORY_HINT}"
        ) from error
    return replace(dataset, counts={**dataset.counts, **_count_side_information(dataset)})


def _read_path(path: Path, options: ReadOptions) -> Dataset:
    if path.is_dir():
        name, files = path.resolve().name, DatasetFiles(find_data_directory(path), options)
    elif path.is_file():
        name = re.sub(f"{DATA_SUFFIX}$", "", path.name, flags=re.IGNORECASE) or path.name
        files = DatasetFiles(None, options, interaction_path=path)
    elif path.suffix or len(path.parts) > 1:
        raise ShiftrecError(f"There is no file or directory {path}. Check the path.")
    else:
        raise UnknownNameError("dataset or path", str(path), DATASETS)
    return _complete_dataset(replace(read_dataset_files(files), name=name), files)


def _read_named(name: str, options: ReadOptions) -> tuple[Dataset, ReadOptions]:
    """Return the unfiltered catalog dataset, and `options` with the entry's `min_rating`."""
    if name == "simulated":
        return _complete_dataset(simulate(), DatasetFiles(None, options)), options
    entry = DATASETS[name]
    if options.min_rating is None and options.rating_column is None:
        options = options.model_copy(update={"min_rating": entry.min_rating})
    with ExitStack() as stack:
        directory, notes = stack.enter_context(open_dataset(entry.interactions_from or name))
        roles = {directory / file_name: role for file_name, role in entry.roles.items()}
        if graph_name := entry.knowledge_graph_from:
            graph_directory, graph_notes = stack.enter_context(open_dataset(graph_name))
            notes += graph_notes
            if graph_path := find_side_file(DatasetFiles(graph_directory), "kg"):
                roles[graph_path] = "kg"
        files = DatasetFiles(directory, options, default_roles=roles)
        dataset = read_dataset_files(files, entry.malformed_line_count, entry.columns)
        dataset = replace(
            dataset, name=name, citations=entry.citations, notes=(*notes, *dataset.notes)
        )
        return _complete_dataset(dataset, files, entry), options


def _complete_dataset(
    dataset: Dataset, files: DatasetFiles, entry: CatalogEntry | None = None
) -> Dataset:
    """Attach the side information, the unbiased sample, and the notes on which files were used."""
    dataset = attach_auxiliary_files(dataset, files, entry.columns if entry else None)
    usage_notes = files.build_usage_notes(is_catalog_dataset=entry is not None)
    return replace(dataset, notes=(*usage_notes, *dataset.notes))


def _count_side_information(dataset: Dataset) -> dict[str, int]:
    """Return the size of each kind of side information, and the users or items that it covers."""
    side, counts = dataset.side, {}
    if side.social is not None:
        counts["social_links"] = len(side.social)
        user_ids = pd.concat([side.social[column].astype("str") for column in ("user", "friend")])
        counts["users_with_links"] = _count_covered_ids(dataset, "user", user_ids, "social graph")
    if side.knowledge is not None:
        counts["triples"] = len(side.knowledge)
        counts["items_in_graph"] = _count_covered_ids(
            dataset, "item", list_linked_items(side), "knowledge graph (see `kg_links`)"
        )
    if side.item_features is not None:
        counts["items_with_features"] = _count_covered_ids(
            dataset, "item", side.item_features["item"], "item features"
        )
    return counts


def _count_covered_ids(
    dataset: Dataset, column: str, side_ids: pd.Series | pd.Index, description: str
) -> int:
    """Return the number of the dataset's ids in `side_ids`, or raise an error if it is 0."""
    dataset_ids = dataset.log[column].cat.categories
    if covered_count := int(dataset_ids.isin(side_ids.unique().astype("str")).sum()):
        return covered_count
    raise ShiftrecError(
        f"No {column} of {dataset.name} (such as {dataset_ids[0]!r}) is in its {description}, "
        f"whose first ids are {list(side_ids[:3])}. Use exactly the same ids as the interactions."
    )
