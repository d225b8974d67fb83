"""Updates of a results directory's report."""

import logging

from ..common.source_code import hash_values
from ..reports.publishing import remove_report
from .input_hash import list_file_metadata, list_package_files
from .store import Store

logger = logging.getLogger(__name__)


def update_report(store: Store, should_write: bool) -> None:
    """Write the report, unless the same code has already written it for the same runs.

    Args:
        should_write: If False, an outdated report is only moved away.
    """
    layout, changed_sources = store.layout, store.list_changed_sources()
    hash_path = layout.root / ".report"
    report_hash = hash_values(
        store.index.model_dump(exclude={"stamp"}),
        [record.model_dump() for _, record in sorted(store.runs.items())],
        changed_sources,
        list(list_file_metadata(list_package_files("reports"))),
    )
    has_report = (layout.report_directory / "index.html").is_file() and hash_path.is_file()
    if has_report and hash_path.read_text() == report_hash:
        return
    if should_write:
        from ..reports import write_report

        hash_path.unlink(missing_ok=True)
        write_report(layout.root)
        hash_path.write_text(report_hash)
        remove_report(layout.outdated_report_directory)
        return
    if changed_sources:
        store.move_outdated_report()
    if store.has_moved_report:
        logger.warning(
            "The earlier report is outdated, and was moved to %s. write_report or shiftrec report "
            "writes a new one.",
            layout.outdated_report_directory,
        )
