"""The format of one input file. Each description is also the help of a command-line option."""

import codecs

from pydantic import BaseModel, Field, field_validator

from ...common.config import StrictConfig


class FileFormat(BaseModel):
    """The format of one file of any role. A field that is None is detected from the file."""

    model_config = StrictConfig.model_config

    user_column: str | None = Field(None, description="The name of the user column.")
    item_column: str | None = Field(None, description="The name of the item column.")
    rating_column: str | None = Field(None, description="The name of the rating column, or 'none'.")
    time_column: str | None = Field(None, description="The name of the time column, or 'none'.")
    columns: str | None = Field(
        None,
        description="The column roles in order, as in item,user,-,time ('-' skips a column), or "
        "by name, as in user=who,item=what; or 'adjacency' if each line is a user and that "
        "user's items.",
    )
    header: bool | None = Field(
        None, description="Whether the file has a header row. Detected by default."
    )
    time_format: str | None = Field(
        None, description="The time unit (s, ms, us, ns, excel), or a pattern such as %d/%m/%Y."
    )
    separator: str | None = Field(
        None, min_length=1, description="The field separator. Detected by default."
    )
    encoding: str = Field("utf-8", description="The encoding of text files.")

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError as error:
            raise ValueError(
                f"{error}; expected a codec such as utf-8, utf-16 or cp1252"
            ) from error

    @field_validator("separator")
    @classmethod
    def _unescape_tab(cls, separator: str | None) -> str | None:
        return "\t" if separator in ("tab", r"\t") else separator

    @property
    def column_order(self) -> list[str] | None:
        """The role of each column, if `columns` lists the roles by position."""
        if not self.columns or "=" in self.columns:
            return None
        return [role.strip() for role in self.columns.split(",")]

    @property
    def column_names(self) -> dict[str, str]:
        """The explicit column name of each role, or "none" for a role that no column has."""
        names = {
            role: getattr(self, f"{role}_column") for role in ("user", "item", "rating", "time")
        }
        if self.columns and not self.column_order:
            entries = (entry.partition("=") for entry in self.columns.split(","))
            names |= {role.strip().lower(): name.strip() for role, _, name in entries}
        return {role: name for role, name in names.items() if name is not None}
