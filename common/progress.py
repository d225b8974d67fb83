"""Progress bars and progress messages, on standard error."""

import logging
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

logger = logging.getLogger(__name__)

FIRST_DELAY_SECONDS, INTERVAL_SECONDS = 5, 30
Element = TypeVar("Element")

error_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def create_progress_display() -> Progress:
    """Return a display of progress bars, which is disabled outside a terminal or a notebook.

    Each task needs a `status` field. A narrow terminal truncates the description instead.
    """
    return Progress(
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        TextColumn("{task.fields[status]}", markup=False),
        BarColumn(10),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=error_console,
        transient=True,
        expand=True,
        refresh_per_second=2,
        disable=not (error_console.is_terminal or error_console.is_jupyter),
    )


def log_progress(elements: Iterable[Element], total: int, description: str) -> Iterator[Element]:
    """Yield `elements`, and log the count and the remaining time if the loop takes long."""
    start = monotonic()
    next_message = start + FIRST_DELAY_SECONDS
    for count, element in enumerate(elements, 1):
        yield element
        if (now := monotonic()) >= next_message and count < total:
            remaining = (now - start) * (total - count) / count
            logger.warning("%s: %d of %d, about %.0f s left.", description, count, total, remaining)
            next_message = now + INTERVAL_SECONDS
