"""The `shiftrec` command. Each subcommand imports heavy libraries only when it runs."""

import errno
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from ...common.errors import ShiftrecError
from ...models.backends.process import tune_process
from . import listing, results, splits, studies
from .console import print_message, show_log_messages

app = typer.Typer(
    help="How much does a recommender lose when the test data shifts, and which holds up best?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"shiftrec {version('shiftrec')}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


app.command("run")(studies.run_study_command)
app.command("split")(splits.store_split)
app.command("audit")(splits.audit_data)
app.command("evaluate")(results.evaluate_predictions)
app.command("export")(splits.export_stored_split)
app.command("report")(results.report_results)
app.command("recommend")(results.print_recommendations)
app.command("list")(listing.list_names)


def main() -> None:
    """Run the command line, and exit with status 1 and one message on a user's error."""
    tune_process()
    try:
        with show_log_messages():
            app(prog_name="shiftrec")
    except ShiftrecError as error:
        _exit_with_error(str(error))
    except OSError as error:
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        hint = "Free some space" if is_disk_full else "Correct that"
        _exit_with_error(f"{error}. {hint} and repeat the command: finished runs are kept.")


def _exit_with_error(message: str) -> NoReturn:
    print_message(f"Error: {message}", "red")
    sys.exit(1)
