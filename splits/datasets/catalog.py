"""The named datasets, which catalog.toml describes."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from types import MappingProxyType

from ...common.citations import Citation


@dataclass(frozen=True)
class RemoteFile:
    """A downloadable file of a dataset."""

    url: str
    checksum: str
    """The algorithm and the hex digest, as in `sha256:HEX`."""
    members: Sequence[str] = ()
    """For an archive, the base names of the files to extract."""
    strict_checksum: bool = True
    """Whether a checksum mismatch is an error. It is a warning if the publisher may replace the
    file, or if only one source gives the checksum."""

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    @property
    def data_file_names(self) -> Sequence[str]:
        """The names of the archive's `members`, or else of the file itself."""
        return self.members or [self.name]


@dataclass(frozen=True)
class CatalogEntry:
    """The description, files and default read options of a named dataset."""

    summary: str
    source: str
    terms: str
    citations: tuple[Citation, ...] = ()
    files: tuple[RemoteFile, ...] = ()
    manual_files: Sequence[str] = ()
    """Files that a user may supply instead of `files`, and must supply if `files` is empty."""
    min_rating: float | None = None
    columns: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    """The role of each file whose name does not determine it."""
    malformed_line_count: int = 0
    """The number of leading lines of the published training file that are not interactions."""
    interactions_from: str | None = None
    """The entry whose files this entry reads, if it has none of its own."""
    knowledge_graph_from: str | None = None
    """The entry whose knowledge graph this entry adds."""


def _read_catalog() -> dict[str, CatalogEntry]:
    catalog = tomllib.loads(files(__package__).joinpath("catalog.toml").read_text("utf-8"))
    papers = {key: Citation(key, **fields) for key, fields in catalog["papers"].items()}
    entries = {}
    for name, fields in catalog["datasets"].items():
        fields = {**catalog["families"].get(fields.pop("family", None), {}), **fields}
        base_url = fields.pop("base_url", "")
        fields["citations"] = tuple(papers[key] for key in fields.get("citations", ()))
        fields["files"] = tuple(
            RemoteFile(base_url + file.pop("path"), **file) for file in fields.get("files", ())
        )
        entries[name] = CatalogEntry(**fields)
    return entries


DATASETS: Mapping[str, CatalogEntry] = MappingProxyType(_read_catalog())
"""The catalog entry of each dataset name."""
