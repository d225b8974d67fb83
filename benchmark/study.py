"""The configuration of a study: datasets x shifts x models x seeds.

The description of a field is the help text of its command line option.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from ..common.config import CommaList, StrictConfig, parse_list
from ..common.records import DEFAULT_VALIDATION_METRIC
from ..common.registry import Reference, get_reference_path
from ..models.config import Choice, LogRange, Recipe
from ..splits.datasets.options import ReadOptions
from ..splits.readers.file_format import FileFormat
from ..splits.shifts.config import parse_shift_settings

Selection = Literal["iid", "ood", "last"]
IdKind = Literal["auto", "original", "exported"]
MAX_COUNT = 1000
Count = Annotated[int, Field(gt=0, le=MAX_COUNT)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def _flatten_settings(settings: Any) -> Any:
    """Join nested keys with dots, because TOML parses `sgl.temperature = 0.1` as nested tables."""
    if not isinstance(settings, Mapping):
        return settings
    flattened: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flattened |= {f"{key}.{name}": leaf for name, leaf in _flatten_settings(value).items()}
        else:
            flattened[key] = value
    return flattened


SettingValues = Annotated[dict[str, Any], BeforeValidator(_flatten_settings)]


def _parse_search_space(space: Any) -> Any:
    """Convert each list to a `Choice`, and each table of `low` and `high` to a `LogRange`."""
    if not isinstance(space, Mapping):
        return space
    parsed: dict[str, Choice | LogRange] = {}
    for key, value in space.items():
        match value:
            case Choice() | LogRange():
                parsed[key] = value
            case [_, *_]:
                parsed[key] = Choice(tuple(value))
            case {"low": int() | float(), "high": int() | float()} if len(value) == 2:
                parsed[key] = LogRange(**value)
            case {} if value and not {"low", "high"} & value.keys():
                parsed |= {
                    f"{key}.{name}": item for name, item in _parse_search_space(value).items()
                }
            case _:
                raise ValueError(
                    f"{key} must be a list of values or a table of low and high, not {value!r}"
                )
    return parsed


class ShiftEntry(StrictConfig):
    """One of a study's shifts. Its keys other than `name` are the shift's settings."""

    model_config = ConfigDict(extra="allow")
    name: Reference

    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"name": value}

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        # A plug-in's path may be relative to the study file, so `make_split` validates that.
        if not get_reference_path(self.name):
            parse_shift_settings(self.name, self.settings)
        return self


DEFAULT_SHIFT = ShiftEntry(name="popularity")


class DatasetEntry(StrictConfig, ReadOptions):
    """One of a study's datasets, with its reading options."""

    source: Any
    """A catalogue name or a path. From Python, also a frame, a Dataset or a Split."""
    shifts: Annotated[tuple[ShiftEntry, ...], CommaList] = ()
    """Replaces the study's shifts for this dataset."""
    set: SettingValues = {}

    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"source": value}

    @property
    def read_options(self) -> ReadOptions:
        keys = self.model_fields_set & ReadOptions.model_fields.keys()
        return ReadOptions(**{key: getattr(self, key) for key in keys})


class ModelEntry(StrictConfig):
    """One of a study's models."""

    model: Reference | tuple[Reference, ...]
    """As in "lightgcn+ips" or "file.py:Class". From Python, also a class or a tuple of both."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """The label of a variant."""
    recipe: Recipe | None = None
    set: SettingValues = {}
    search: Annotated[dict[str, Any], BeforeValidator(_parse_search_space)] | None = None
    """Replaces the model's search space. The values are `Choice` and `LogRange` objects."""

    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"model": value}


class EvaluationConfig(StrictConfig):
    """The options that change what is measured, and that never require training."""

    cutoffs: Annotated[
        tuple[Count, ...], CommaList, AfterValidator(lambda values: tuple(sorted(set(values))))
    ] = Field((10, 20), min_length=1, description="The list lengths to evaluate.")
    draws: Count = Field(1, description="Average each user's metrics over this many test draws.")
    metrics: Annotated[tuple[Reference, ...], CommaList] = Field(
        (), description="Plug-in metrics to add, as in file.py:Class, separated by commas."
    )


class Study(EvaluationConfig):
    """A study file's content. docs/studies.md describes each key."""

    name: str | None = None
    description: str = ""
    datasets: Annotated[tuple[DatasetEntry, ...], BeforeValidator(parse_list), Field(min_length=1)]
    shifts: Annotated[tuple[ShiftEntry, ...], CommaList] = ()
    """If empty, a stored split keeps its own shift, and other data gets `DEFAULT_SHIFT`."""
    models: Annotated[tuple[ModelEntry, ...], CommaList] = Field(
        ("lightgcn", "pop"),
        min_length=1,
        validate_default=True,
        description="As in lightgcn,mf+ips,file.py:Class.",
    )
    seeds: Count = Field(1, description="Train with the seeds 0 to N-1.")
    selection: Annotated[tuple[Selection, ...], CommaList] = Field(
        ("iid",), min_length=1, description="The selection criteria: iid, ood or last."
    )
    validation_metric: Reference = Field(
        DEFAULT_VALIDATION_METRIC, description="The metric that selects checkpoints and settings."
    )
    primary_comparisons: Annotated[tuple[str, ...], CommaList] = Field(
        (), description="The labels whose tests against the baseline form Holm's family."
    )
    recipe: Recipe = Field("fast", description="The optimisation settings: fast or paper.")
    set: SettingValues = Field(
        {}, description="A model setting, as in epochs=5 or sgl.temperature=0.1. May be repeated."
    )
    trials: int = Field(0, ge=0, le=MAX_COUNT, description="Tune each model with this many trials.")
    split_seed: Seed = Field(0, description="The seed of the splits, which all models share.")
    engine: Literal["auto", "dgl", "torch"] = Field("auto", description="auto, dgl or torch.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="cpu or cuda.")
    keep_weights: bool = Field(True, description="Store the weights, for reuse and for loading.")

    @model_validator(mode="after")
    def _validate_tuning(self) -> Self:
        if self.trials and "last" in self.selection:
            raise ValueError(
                "`selection='last'` trains on the validation set, so nothing is left to tune on. "
                "Select by iid or ood, or remove `trials`."
            )
        return self


class PredictionsConfig(EvaluationConfig, FileFormat):
    """The options of `evaluate`."""

    name: str = Field(min_length=1)
    seed: Seed = Field(0, description="Distinguishes several runs with one name.")
    selection: Selection | None = Field(
        None, description="How the model was selected. By default, as in the results, or else iid."
    )
    ids: IdKind = Field("auto", description="original, or exported for the indices of an export.")


class ExecutionConfig(StrictConfig):
    """The options that decide where jobs run and how they are observed. None is in a cache key."""

    jobs: Count = Field(1, description="The number of jobs that run in parallel.")
    threads: Count | None = Field(
        None, description="Threads per job. By default, jobs share OMP_NUM_THREADS or the cores."
    )
    scheduler: str | None = Field(None, description="The address of a Dask scheduler.")
    tensorboard: bool = Field(False, description="Write training curves to OUT/tensorboard.")

    @model_validator(mode="after")
    def _validate_executor(self) -> Self:
        if self.scheduler and self.jobs > 1:
            raise ValueError("A cluster runs one job on each worker. Remove `jobs` or `scheduler`.")
        return self
