"""Command line options, generated from the fields of configuration classes."""

import shlex
import sys
from collections.abc import Callable, Iterable
from inspect import Parameter, signature
from types import NoneType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Argument, Option

from ...common.errors import ShiftrecError
from .flags import get_flag

Command = TypeVar("Command", bound=Callable[..., None])

DataArgument = Annotated[
    str, Argument(help="A catalogue name, a log file, a dataset directory or a stored split.")
]
SplitArgument = Annotated[str, Argument(help="A stored split's directory.")]
ReportOption = Annotated[bool, Option(help="Whether to write the HTML report.")]
ShiftSetOption = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="A setting of a plug-in shift. May be repeated."),
]


def add_config_options(*configs: type[BaseModel]) -> Callable[[Command], Command]:
    """Replace a command's `**options` by an option for each described field of `configs`.

    The command receives None for an option that is absent, and otherwise a bool, a string or a
    list of strings. The configuration class converts and validates it.
    """

    def extend_signature(command: Command) -> Command:
        parameters = {
            name: parameter
            for name, parameter in signature(command).parameters.items()
            if parameter.kind is not Parameter.VAR_KEYWORD
        }
        for config in configs:
            for name, field in config.model_fields.items():
                if field.description:
                    parameters.setdefault(name, _create_parameter(name, field))
        command.__dict__["__signature__"] = signature(command).replace(
            parameters=list(parameters.values())
        )
        command.__annotations__ = {name: each.annotation for name, each in parameters.items()}
        return command

    return extend_signature


def parse_assignments(parameter: str, assignments: Iterable[str] | None) -> dict[str, str]:
    """Return the KEY=VALUE `assignments` of the option `parameter` as a mapping."""
    values = {}
    for assignment in assignments or ():
        key, separator, value = assignment.partition("=")
        if not separator:
            raise ShiftrecError(f"`{parameter}` takes KEY=VALUE, not {assignment!r}.")
        values[key.strip()] = value.strip()
    return values


def format_command_line() -> str:
    """Return the current command line, as a report shows it."""
    return shlex.join(["shiftrec", *sys.argv[1:]])


def _create_parameter(name: str, field: FieldInfo) -> Parameter:
    flag, types = get_flag(name), {field.annotation, *get_args(field.annotation)} - {NoneType}
    option_type: Any = list[str] if get_origin(field.annotation) is dict else str
    default = field.default
    if bool in types:
        option_type, flag = bool, f"{flag}/{flag.replace('--', '--no-')}"
        default = default and get_flag(name).removeprefix("--")
    elif isinstance(default, list | tuple):
        default = ",".join(
            f"{item:g}" if isinstance(item, float) else str(item) for item in default
        )
    has_default = default is not False and default not in (None, "", {})
    help_text = f"{field.description}  [default: {default}]" if has_default else field.description
    option = Option(flag, help=help_text, metavar=None if option_type is bool else name.upper())
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[option_type | None, option]
    )
