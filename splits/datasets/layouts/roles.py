"""Inference of the roles of a directory's files from their names."""

from collections import defaultdict
from pathlib import Path

from ....common.errors import ShiftrecError
from ...readers.file_names import PARTITION_ROLES, FileNameMatch, has_data_suffix, match_file_name
from .files import DatasetFiles, format_files_parameter

TRAIN_ROLE_EXAMPLE = format_files_parameter("NAME", "role", "train")


def find_interaction_files(files: DatasetFiles) -> dict[str, list[Path]]:
    """Return the paths of the role `log`, or those of each partition of a predefined split.

    Raises:
        ShiftrecError: If roles conflict or are ambiguous, or a split has no training file.
    """
    if log_paths := files.list_explicit_files("log"):
        if partition_roles := files.list_explicit_partition_roles():
            raise ShiftrecError(
                f"The roles log and {partition_roles[0]} cannot be combined. Give "
                f"{log_paths[0].name} the role train in `files`."
            )
        return {"log": log_paths}
    role_paths = {
        role: paths for role in PARTITION_ROLES if (paths := files.list_explicit_files(role))
    }
    matches = _match_partition_files(files)
    train_match = match_file_name(role_paths["train"][0].name) if "train" in role_paths else None
    for role in PARTITION_ROLES:
        if role not in role_paths and (path := _select_best_match(matches, role, train_match)):
            role_paths[role] = [path]
            train_match = matches[path] if role == "train" else train_match
    if role_paths and "train" not in role_paths:
        raise ShiftrecError(
            f"{files.directory or 'The dataset'} has no train file. Add one, assign the role with "
            f"{TRAIN_ROLE_EXAMPLE}, or pass the path of a single interaction file."
        )
    return role_paths or {"log": [_find_single_interaction_file(files)]}


def find_side_file(files: DatasetFiles, role: str) -> Path | None:
    """Return the file with the explicit role `role`, or else the file whose name matches it."""
    if len(paths := files.list_explicit_files(role)) > 1:
        raise ShiftrecError(f"{paths[0]} and {paths[1]} both have the role {role}. Keep one.")
    return paths[0] if paths else _select_best_match(_match_file_names(files), role)


def resolve_partitions(roles: list[str]) -> dict[str, str]:
    """Return the partition of each role.

    An unqualified `test` or `valid` is the IID partition, or the OOD partition if `roles` has the
    IID one. It is omitted if `roles` has both.
    """
    partitions = {}
    for role in roles:
        candidates = [f"{role}_iid", f"{role}_ood"] if role in ("valid", "test") else [role]
        if available := [name for name in candidates if name == role or name not in roles]:
            partitions[role] = available[0]
    return partitions


def _match_file_names(files: DatasetFiles) -> dict[Path, FileNameMatch]:
    paths = [path for path in files.find_files() if has_data_suffix(path.name)]
    return {path: match for path in paths if (match := match_file_name(path.name))}


def _match_partition_files(files: DatasetFiles) -> dict[Path, FileNameMatch]:
    """Return the matches of the partition files.

    A name with a suffix, such as test_users, is excluded unless the suffix is a number or occurs
    on both a training file and another file.
    """
    if files.find_file("*part4.inter"):  # The numbers are shard indices, not partitions.
        return {}
    matches = {
        path: match for path, match in _match_file_names(files).items() if match.is_partition
    }
    explicit_matches = filter(None, (match_file_name(path.name) for path in files.explicit_roles))
    is_train_by_suffix = defaultdict(set)
    for match in (*matches.values(), *explicit_matches):
        is_train_by_suffix[match.suffix].add(match.role == "train")
    return {
        path: match
        for path, match in matches.items()
        if not match.suffix
        or match.suffix.isdecimal()
        or len(is_train_by_suffix[match.suffix]) == 2
    }


def _select_best_match(
    matches: dict[Path, FileNameMatch], role: str, train_match: FileNameMatch | None = None
) -> Path | None:
    """Return the file of `role`, preferring an exact name, then the training file's affixes."""
    train_affixes = train_match and train_match.affixes
    sort_keys = {
        path: (not match.is_exact, match.affixes != train_affixes, bool(match.suffix))
        for path, match in matches.items()
        if match.role == role
    }
    best_paths = [path for path, key in sort_keys.items() if key == min(sort_keys.values())]
    if len(best_paths) < 2:
        return next(iter(best_paths), None)
    if role != "train" and not any(matches[path].is_exact for path in best_paths):
        return None  # These files are reported as unused.
    raise ShiftrecError(
        f"{best_paths[0]} and {best_paths[1]} both match the role {role}. Remove one, or select "
        f"one with {format_files_parameter(best_paths[0].name, 'role', role)}."
    )


def _find_single_interaction_file(files: DatasetFiles) -> Path:
    """Return the file named as interactions, or else the only file that could contain them."""
    matches = _match_file_names(files)
    if log_path := _select_best_match(matches, "log"):
        return log_path
    paths = files.find_files()
    candidates = [path for path in paths if has_data_suffix(path.name) and path not in matches]
    candidates += [
        path for path, match in matches.items() if match.role == "log" or match.is_partition
    ]
    if len(candidates) != 1:
        raise ShiftrecError(
            f"Cannot determine the interaction file in {files.directory} among "
            f"{[path.name for path in paths]}. Pass the path of the file, or set each file's "
            f"role, as in {TRAIN_ROLE_EXAMPLE}."
        )
    return candidates[0]
