"""`shiftrec split`, `shiftrec audit` and `shiftrec export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from ...common.layout import SPLIT_FILE
from ...common.records import SplitRecord
from ...splits.datasets.options import ReadOptions
from ...splits.shifts.config import BUILT_IN_CONFIGS
from ..overrides import resolve_study
from .console import print_table
from .flags import replace_parameters
from .options import (
    DataArgument,
    ShiftSetOption,
    SplitArgument,
    add_config_options,
    parse_assignments,
)


@add_config_options(*BUILT_IN_CONFIGS.values(), ReadOptions)
def store_split(
    data: DataArgument,
    out: Annotated[Path, Option(help="A new directory for the split.")],
    shift: Annotated[str, Option(help="A shift's name, or file.py:Class.")] = "popularity",
    seed: Annotated[int, Option("--seed", "--split-seed", help="The split's seed.")] = 0,
    shift_set: ShiftSetOption = None,
    **options: Any,
) -> None:
    """Make one split and store it."""
    from ...splits import save_split
    from ..sources import list_split_sources

    options["shift_set"] = parse_assignments("shift_set", shift_set)
    (source,) = list_split_sources(
        resolve_study([data], options | {"shift": [shift], "split_seed": seed})
    )
    save_split(source.create_split(), out)
    record = SplitRecord.read_file(out.expanduser() / SPLIT_FILE)
    rows = [(name, f"{count:,}") for name, count in record.counts.items()]
    rows += [(name, f"{value:.4g}") for name, value in record.measures.items() if value is not None]
    print_table(["measure", "value"], [*rows, ("fingerprint", record.fingerprint)])
    if record.no_drop_reason:
        print(f"No drop will be reported. {record.no_drop_reason}")
    for finding in record.audit:
        if finding.status in ("warning", "error"):
            print(replace_parameters(f"Warning: {finding.check}: {finding.detail}"))
    print(f"Split: {out}")


@add_config_options(ReadOptions)
def audit_data(data: DataArgument, **options: Any) -> None:
    """Check a split for leaks, overlaps and cold interactions, and measure its shift."""
    from ...splits import audit
    from ..sources import is_stored_split, load_source

    (entry,) = resolve_study([data], options).datasets
    findings = audit(Path(data) if is_stored_split(data) else load_source(entry))
    print_table(["check", "status", "detail"], findings[["check", "status", "detail"]].to_numpy())
    if (findings["status"] == "error").any():
        raise Exit(1)


def export_stored_split(
    split: SplitArgument,
    out: Annotated[Path, Option(help="A new directory for the files.")],
    layout: Annotated[str, Option("--format", help="recbole, lightgcn, selfrec or csv.")] = "csv",
) -> None:
    """Write a split in another framework's format."""
    from ...splits import export_split
    from ..sources import load_stored_split

    export_split(load_stored_split(split), layout, out)
    print(f"Exported: {out}")
