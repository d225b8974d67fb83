"""Output. Results go to standard output, and messages and progress to standard error."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table

from ...common.progress import error_console
from .flags import replace_parameters

LEVEL_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}


def print_message(message: str, style: str | None = None) -> None:
    """Print `message` to standard error, with its Python parameters as command line options."""
    error_console.print(replace_parameters(message), style=style, soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table without borders to standard output."""
    table = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, no_wrap=index == 0, overflow="fold")
    for row in rows:
        table.add_row(*(replace_parameters(str(cell)) for cell in row))
    Console(markup=False, highlight=False, emoji=False).print(table)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage(), LEVEL_STYLES.get(record.levelno))


@contextmanager
def show_log_messages() -> Iterator[None]:
    """Print shiftrec's log messages from the level INFO upwards, within the block."""
    logger, handler = logging.getLogger("shiftrec"), _ConsoleHandler()
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
