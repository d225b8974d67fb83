"""Assembly of a dataset's files into one unfiltered `Dataset`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from ....common.errors import ShiftrecError
from ...dataset import Dataset, ReadNote
from ...interactions import PAIR_COLUMNS, align_frames, exclude_pairs
from ...readers.file_names import PARTITION_ROLES, has_data_suffix, list_entity_link_files
from ...readers.interactions import concat_interactions, read_interactions, select_earliest_pairs
from ...readers.side_information import (
    read_entity_links,
    read_item_features,
    read_knowledge_graph,
    read_social_graph,
)
from .files import DatasetFiles, format_files_parameter
from .published import find_layout_reader
from .roles import find_interaction_files, find_side_file, resolve_partitions

logger = logging.getLogger(__name__)

MIN_KNOWN_HISTORY_FRACTION = 0.02
"""The fraction of a history column's pairs whose item must also occur in the item column."""
SIDE_READERS = {
    "social": ("social", read_social_graph),
    "kg": ("knowledge", read_knowledge_graph),
    "item_features": ("item_features", read_item_features),
}
"""For each file role, the field of `SideInformation` and its reader."""


def find_data_directory(directory: Path) -> Path:
    """Return `directory`, or its only subdirectory with data, as in an extracted archive."""
    if _has_data_files(directory):
        return directory
    subdirectories = [*directory.glob("*/"), *directory.glob("*/*/")]
    candidates = list(filter(_has_data_files, subdirectories))
    return candidates[0] if len(candidates) == 1 else directory


def read_dataset_files(
    files: DatasetFiles, malformed_line_count: int = 0, default_columns: str | None = None
) -> Dataset:
    """Read a published layout, a predefined split or unsplit interactions, as an unnamed dataset.

    Args:
        malformed_line_count: The number of malformed leading lines of the training file.
        default_columns: The `columns` of the interaction files, unless an option overrides it.
    """
    if read_layout := find_layout_reader(files):
        return read_layout(files)
    role_paths = find_interaction_files(files)
    reference_path = (role_paths.get("train") or role_paths["log"])[0]
    frames = {}
    for role, partition in resolve_partitions(list(role_paths)).items():
        reader = partial(
            read_interactions,
            malformed_line_count=malformed_line_count if role == "train" else 0,
            reference_path=reference_path,
        )
        is_only_test = role == "test" and "test_ood" not in (partition, *role_paths)
        reported_role = role if is_only_test else partition
        frames[role] = concat_interactions(
            [
                files.read_file(path, reported_role, reader, columns=default_columns)
                for path in role_paths[role]
            ]
        )
    unrated_roles = [role for role, frame in frames.items() if "rating" not in frame]
    if files.options.min_rating is not None and 0 < len(unrated_roles) < len(frames):
        raise ShiftrecError(
            f"Only some files in {reference_path.parent} have ratings: there are none in "
            f"{' or '.join(unrated_roles)}. Omit `min_rating`."
        )
    return assemble_dataset(frames)


def assemble_dataset(frames: Mapping[str, pd.DataFrame]) -> Dataset:
    """Combine results of `read_interactions` into an unnamed dataset.

    Args:
        frames: The frame of the role `log`, or the frame of each partition role.
    """
    frames, notes = _merge_histories(frames), []
    if "log" in frames and "part" in (interactions := frames["log"]):
        groups = interactions.groupby(interactions["part"].fillna("train"), observed=True)
        frames = {str(role): frame for role, frame in groups}
        sizes = ", ".join(f"{role} {len(frame):,}" for role, frame in frames.items())
        detail = f"A column assigns the rows to the partitions of a split: {sizes}."
        notes.append(ReadNote("part column", "note", detail))
    frames = {role: frame.drop(columns="part", errors="ignore") for role, frame in frames.items()}
    if "log" in frames:
        return Dataset("", frames["log"], notes=tuple(notes))
    names = resolve_partitions([role for role in PARTITION_ROLES if role in frames])
    partitions = {name: frames[role].reset_index(drop=True) for role, name in names.items()}
    iid_test_known = "test" not in frames or "test_ood" in partitions
    if not iid_test_known:
        detail = (
            "The only test set is not known to be IID or OOD. The given shift stores it as "
            "test_iid and reports it as Test; other shifts split all interactions again. For a "
            f"file, pass {format_files_parameter('NAME', 'role', 'test_iid')} or the role test_ood."
        )
        notes.append(ReadNote("test distribution", "note", detail))
    interactions = concat_interactions(list(frames.values()))
    return Dataset("", interactions, partitions, iid_test_known=iid_test_known, notes=tuple(notes))


def attach_auxiliary_files(
    dataset: Dataset, files: DatasetFiles, default_columns: str | None
) -> Dataset:
    """Read the side information and the unbiased sample into `dataset`.

    A file with an explicit role replaces the corresponding data of a published layout.

    Args:
        default_columns: The `columns` of the unbiased files, unless an option overrides it.
    """
    side = dataset.side
    for role, (field, reader) in SIDE_READERS.items():
        is_loaded = getattr(side, field) is not None
        if (files.list_explicit_files(role) or not is_loaded) and (
            path := find_side_file(files, role)
        ):
            if is_loaded:
                files.used_roles = {
                    used_path: used_role
                    for used_path, used_role in files.used_roles.items()
                    if used_role != role
                }
            side = replace(side, **{field: files.read_file(path, role, reader)})
            side = replace(side, item_entities=None) if role == "kg" else side
    if (links := _read_item_entities(dataset, files)) is not None:
        if side.knowledge is None:
            raise ShiftrecError("`kg_links` requires a knowledge graph. Pass the graph as `kg`.")
        side = replace(side, item_entities=links)
    unbiased = dataset.unbiased
    if paths := files.list_explicit_files("unbiased"):
        reader = partial(read_interactions, skipped_columns_optional=True)
        unbiased = concat_interactions(
            [files.read_file(path, "unbiased", reader, columns=default_columns) for path in paths]
        )
        unbiased = unbiased[~unbiased["is_history"]] if "is_history" in unbiased else unbiased
    return replace(dataset, side=side, unbiased=unbiased)


def _has_data_files(directory: Path) -> bool:
    files = DatasetFiles(directory)
    has_readable_file = any(has_data_suffix(path.name) for path in files.find_files())
    return has_readable_file or find_layout_reader(files) is not None


def _read_item_entities(dataset: Dataset, files: DatasetFiles) -> pd.DataFrame | None:
    """Read the explicit item-entity links, or else those next to the graph if they apply."""
    if explicit_paths := files.list_explicit_files("kg_links"):
        return files.read_file(explicit_paths[0], "kg_links", read_entity_links)
    graph_path = next((path for path, role in files.used_roles.items() if role == "kg"), None)
    if graph_path is None:
        return None
    paths = [
        path for path in list_entity_link_files(graph_path) if path not in files.explicit_roles
    ]
    if not (path := paths[0] if paths else find_side_file(files, "kg_links")):
        return None
    links = files.read_file(path, "kg_links", read_entity_links)
    item_ids = dataset.log["item"].cat.categories
    if item_ids.isin(links["entity"]).all() and not item_ids.isin(links["item"]).all():
        logger.warning("%s is not used: the item ids are already entity ids.", path.name)
        del files.used_roles[path]
        return None
    return links


def _merge_histories(frames: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Add the pairs that occur only in a history column to training, and drop the others."""
    histories = [frame[frame["is_history"]] for frame in frames.values() if "is_history" in frame]
    if not histories:
        return dict(frames)
    targets = {
        role: frame[~frame["is_history"]].drop(columns="is_history")
        if "is_history" in frame
        else frame
        for role, frame in frames.items()
    }
    history = select_earliest_pairs(concat_interactions(histories).filter([*PAIR_COLUMNS, "time"]))
    history, all_targets = align_frames(
        {"history": history, "targets": concat_interactions([*targets.values()])}
    ).values()
    if history["item"].isin(all_targets["item"]).mean() < MIN_KNOWN_HISTORY_FRACTION:
        logger.warning("The history column is not used: its values are not in the item column.")
        return targets
    new_pairs = exclude_pairs(history, all_targets)
    logger.warning("%d pairs occur only in the history column, and are added.", len(new_pairs))
    role = "log" if "log" in targets else "train"
    return targets | {role: concat_interactions([targets[role], new_pairs])}
