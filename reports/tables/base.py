"""The content of a table, independent of the output format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import isnan

from ...common.records import PROBLEMS


@dataclass(frozen=True)
class Cell:
    """A text, or a formatted number with its annotations."""

    text: str
    values: Mapping[str, float] = field(default_factory=dict)
    """The unrounded values for CSV, by suffix to the column's title. The first is the sort key."""
    std: str = ""
    """The formatted standard deviation."""
    significance_mark: str = ""
    rank: int = 0
    """1 for the best score of the column, 2 for the second best, and otherwise 0."""
    problems: tuple[str, ...] = ()
    """The keys of `PROBLEMS` that apply to the runs behind the number."""

    @property
    def problem_marks(self) -> str:
        return ",".join(PROBLEMS[problem].mark for problem in self.problems)

    @property
    def annotations(self) -> str:
        """The plain text that follows `text`."""
        std = f" ± {self.std}" if self.std else ""
        problems = f" ({self.problem_marks})" if self.problems else ""
        return self.significance_mark + std + problems

    @property
    def sort_key(self) -> float | None:
        value = next(iter(self.values.values()), None)
        return None if value is None or isnan(value) else value


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[Cell]
    group: str = ""
    """The title in the upper header row, which adjacent columns may share."""

    @property
    def full_title(self) -> str:
        return f"{self.group} {self.title}".strip()

    @property
    def is_numeric(self) -> bool:
        return any(cell.values for cell in self.cells)


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: Sequence[Column]
    context: Mapping[str, str] = field(default_factory=dict)
    """Constant leading columns for CSV, which has no caption."""

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper header row as titles and column counts. It is empty if there is no such row."""
        titles = [column.group for column in self.columns]
        return [(title, len(list(span))) for title, span in groupby(titles)] if any(titles) else []
