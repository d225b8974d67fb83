"""The options of `load_dataset`. Each description is also the help of a command-line option."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from ...common.config import parse_list
from ...common.errors import UnknownNameError
from ..readers.file_format import FileFormat

FileRole = Literal[
    "log",
    "train",
    "valid_iid",
    "valid_ood",
    "test",
    "test_iid",
    "test_ood",
    "unbiased",
    "social",
    "kg",
    "kg_links",
    "item_features",
    "unused",
]
"""`log` is a file of unsplit interactions, and `test` is a test set of unknown distribution."""
PATH_ROLES = ("social", "kg", "kg_links", "item_features", "unbiased")
"""The roles that are also path fields of `ReadOptions`."""
ExpandedPath = Annotated[Path, AfterValidator(Path.expanduser)]


class FileOptions(FileFormat):
    """The role and format of one file. If `role` is None, it is inferred from the file name."""

    role: FileRole | None = None


class ReadOptions(FileFormat):
    """The files, formats and filters of a dataset.

    The inherited format fields apply to the interaction files, and `encoding` applies to all files.
    An invalid value raises a `ValueError`.
    """

    name: str | None = Field(None, min_length=1, description="The dataset's name in results.")
    min_rating: float | None = Field(None, description="The minimum rating of a positive.")
    core: int | None = Field(
        None, ge=1, description="Keep the users and items with at least this many training pairs."
    )
    linked_only: bool = Field(False, description="Keep only the items in the knowledge graph.")
    social: ExpandedPath | None = Field(None, description="A social graph file: user, friend.")
    kg: ExpandedPath | None = Field(
        None, description="A knowledge graph file: head, relation, tail."
    )
    kg_links: ExpandedPath | None = Field(
        None, description="A file that links items to knowledge graph entities: item, entity."
    )
    item_features: ExpandedPath | None = Field(
        None, description="A file of features, with one row for each item."
    )
    unbiased: ExpandedPath | None = Field(
        None, description="A file of randomly or fully exposed interactions."
    )
    files: dict[str, FileOptions] = Field(
        {},
        description="One file's role or format, as in test.txt:role=test_ood or "
        "kg.csv:columns=head,tail,relation:encoding=cp1252. May be repeated.",
    )

    @field_validator("files", mode="before")
    @classmethod
    def _parse_files(cls, value: Any) -> Any:
        """Accept `Path` keys, and strings of the form NAME:KEY=VALUE[:KEY=VALUE...]."""
        if isinstance(value, Mapping):
            return {str(name): file_options for name, file_options in value.items()}
        files: dict[str, dict[str, str]] = {}
        for specification in map(str, parse_list(value)):
            name, *tokens = re.split(r":([\w-]+)=", specification)
            if not tokens:
                raise ValueError(
                    f"expected NAME:KEY=VALUE, as in test.txt:role=test_ood, not {specification!r}"
                )
            for key, option_value in zip(tokens[::2], tokens[1::2], strict=True):
                if (key := key.replace("-", "_")) not in FileOptions.model_fields:
                    raise UnknownNameError("key", key, FileOptions.model_fields)
                files.setdefault(name, {})[key] = option_value
        return files
