"""`shiftrec evaluate`, `shiftrec report` and `shiftrec recommend`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...common.layout import ResultsLayout
from ..study import PredictionsConfig
from .options import ReportOption, SplitArgument, add_config_options, format_command_line

NameFilter = Annotated[str | None, Option(help="Show only these, separated by commas.")]


@add_config_options(PredictionsConfig)
def evaluate_predictions(
    split: SplitArgument,
    predictions: Annotated[Path, Option(help="user, item and score or rank; or a TREC run.")],
    name: Annotated[str, Option(help="The model's label in the results.")],
    out: Annotated[Path, Option(help="The results directory to add the run to.")],
    report: ReportOption = True,
    **options: Any,
) -> None:
    """Evaluate another framework's predictions, and add them to a study."""
    from ..evaluation.external import evaluate

    evaluate(
        split, predictions, name, out=out, report=report, command=format_command_line(), **options
    )
    print_results(out, report)


def report_results(
    directories: Annotated[list[Path], Argument(help="One or more results directories.")],
    out: Annotated[Path | None, Option(help="Where to write.  [default: DIRECTORY/report]")] = None,
    models: NameFilter = None,
    datasets: NameFilter = None,
    metric: Annotated[str | None, Option(help="The primary metric, as in ndcg@20.")] = None,
    baseline: Annotated[str | None, Option(help="The model to test the others against.")] = None,
    selection: Annotated[
        str | None, Option(help="The selection to show: iid, ood or last.")
    ] = None,
    style: Annotated[str, Option(help="The publisher's style for figures.")] = "acm",
    figures: Annotated[
        str | None, Option(help="Plug-in figures to add, as in file.py:Class, separated by commas.")
    ] = None,
) -> None:
    """Write the figures, tables and HTML report of stored results."""
    from ...reports import print_summary, write_report

    view: dict[str, Any] = {
        "models": models,
        "datasets": datasets,
        "metric": metric,
        "baseline": baseline,
        "selection": selection,
    }
    page = write_report(directories, out, style=style, figures=figures or (), **view)
    print_summary(directories, **view)
    print(f"Report: {page}")


def print_recommendations(
    path: Annotated[
        Path, Argument(help="A saved model, a run's directory or a results directory.")
    ],
    users: Annotated[
        list[str] | None, Option("--user", help="A user id. May be repeated.  [default: all users]")
    ] = None,
    k: Annotated[int, Option("--k", "-k", help="The length of each list.")] = 10,
    model: Annotated[
        str | None, Option(help="The run's label, or a plug-in's FILE.py:Class.")
    ] = None,
    dataset: Annotated[str | None, Option(help="The run's dataset.")] = None,
    shift: Annotated[str | None, Option(help="The run's shift.")] = None,
    seed: Annotated[int | None, Option(help="The run's seed.")] = None,
    selection: Annotated[str | None, Option(help="The run's requested selection.")] = None,
) -> None:
    """Print a trained model's top items as CSV: user, rank, item, score."""
    from ...models import Recommender

    recommender = Recommender.load(
        path, model, dataset=dataset, shift=shift, seed=seed, selection=selection
    )
    recommender.recommend(users or None, k).to_csv(sys.stdout, index=False, lineterminator="\n")


def print_results(directory: Path, has_report: bool) -> None:
    """Print the summary tables of a results directory, and the paths of its main files."""
    from ...reports import print_summary

    print_summary(directory)
    layout = ResultsLayout(directory)
    print(f"Results: {layout.results_path}")
    if has_report:
        print(f"Report: {layout.report_directory / 'index.html'}")
