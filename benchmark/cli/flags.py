"""The command line options that correspond to Python parameters."""

import ast
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from ...splits.datasets.options import ReadOptions
from ...splits.shifts.config import BUILT_IN_CONFIGS
from ..study import ExecutionConfig, PredictionsConfig, Study

IRREGULAR_FLAGS = {"files": "--file", "settings": "--set", "layout": "--format"}
CONFIGS: tuple[type[BaseModel], ...] = (
    Study,
    ExecutionConfig,
    PredictionsConfig,
    ReadOptions,
    *BUILT_IN_CONFIGS.values(),
)
PARAMETERS = {
    *IRREGULAR_FLAGS,
    *(name for config in CONFIGS for name in config.model_fields),
    *("out", "shift", "shift_set", "predictions", "model", "dataset", "k"),
    *("metric", "baseline", "style", "figures"),
} - {"description", "shifts"}
PARAMETER_PATTERN = re.compile(r"`(\w+)(?:=([^`]+))?`")


def get_flag(parameter: str) -> str:
    """Return the option of a Python parameter, as in "--min-rating" for "min_rating"."""
    return IRREGULAR_FLAGS.get(parameter, f"--{parameter.replace('_', '-')}")


def replace_parameters(message: str) -> str:
    """Rewrite each `parameter` and `parameter=value` in `message` as a command line option."""
    return PARAMETER_PATTERN.sub(_format_option, message)


def _format_option(match: re.Match[str]) -> str:
    parameter, text = match.groups()
    if parameter not in PARAMETERS:
        return match[0]
    flag = get_flag(parameter)
    if text is None:
        return flag
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):  # The value is a placeholder, as in `core=K`.
        return f"{flag} {text}"
    if isinstance(value, bool):
        return flag if value else flag.replace("--", "--no-")
    return " ".join(f"{flag} {shlex.quote(argument)}" for argument in _format_arguments(value))


def _format_arguments(value: Any) -> Iterator[str]:
    if not isinstance(value, Mapping):
        yield ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return
    for key, item in value.items():
        if isinstance(item, Mapping):
            yield ":".join([key, *_format_arguments(item)])
        else:
            yield f"{key}={item}"
