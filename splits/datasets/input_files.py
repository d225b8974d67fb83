"""The input files of `load_dataset`, listed without reading or downloading them."""

from collections.abc import Iterator
from pathlib import Path

from ..readers.file_names import list_entity_link_files
from .catalog import DATASETS
from .options import PATH_ROLES, ReadOptions


def list_input_files(source: str | Path, options: ReadOptions) -> Iterator[Path | None]:
    """Yield the paths that loading `source` may open, and None for each pending download."""
    name, source_path = str(source), Path(source).expanduser()
    yield source_path
    if name in DATASETS and name != "simulated":
        # The downloads module imports pandas, which a caller that only lists paths does not need.
        from .downloads import find_dataset

        entry = DATASETS[name]
        names = [entry.interactions_from or name, entry.knowledge_graph_from]
        yield from map(find_dataset, filter(None, names))
    file_paths = [
        directory / Path(file_name).expanduser()
        for file_name in options.files
        for directory in (Path(), source_path.parent)
    ]
    for path in filter(None, [*file_paths, *(getattr(options, role) for role in PATH_ROLES)]):
        yield from (path, *list_entity_link_files(path))
