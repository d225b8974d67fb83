"""A hash of a plug-in class as it is loaded, which covers what its source files cannot show.

The same file gives different classes if they close over arguments, read the command line or the
environment, are modified after import, or were imported before the file was edited.
"""

import dis
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from .source_code import hash_values
from .tracebacks import is_library_file


def hash_loaded_class(cls: type) -> str:
    """Return a hash of the bytecode of `cls`, and of the values that its methods refer to.

    A closure over an object that has no stable representation gives a new hash on each call.
    """
    return hash_values(_ValueDescriber(cls.__module__).describe_value(cls))


class _ValueDescriber:
    def __init__(self, root_module: str) -> None:
        self.root_package = root_module.partition(".")[0]
        self.visited: dict[int, object] = {}

    def describe_value(self, value: Any, is_required: bool = False) -> object:
        """Return a JSON value that changes with `value`, or else None unless `is_required`."""
        if isinstance(value, str | bytes | int | float | complex | PurePath | range | None):
            return repr(value)
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe_value(item, is_required)) for item in value)
        if isinstance(value, tuple):
            return [self.describe_value(item, is_required) for item in value]
        if id(value) in self.visited:
            return "visited"
        self.visited[id(value)] = value  # The reference keeps the id from being reused.
        match value:
            case list():
                return self.describe_value(tuple(value), is_required)
            case Mapping():
                return self.describe_value(tuple(value.items()), is_required)
            case Namespace():
                return self.describe_value(vars(value), is_required)
            case (
                property(fget=function)
                | staticmethod(__func__=function)
                | classmethod(__func__=function)
            ):
                return self.describe_value(function)
            case ModuleType():
                return value.__name__
            case type() if self._is_local(value.__module__):
                return list(self._describe_class(value))
            case FunctionType() if self._is_local(value.__module__):
                return list(self._describe_function(value))
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            return value.__qualname__
        if hasattr(value, "__array__") and hasattr(value, "tolist"):
            return sha256(repr(value.tolist()).encode()).hexdigest()
        return uuid4().hex if is_required else None

    def _is_local(self, module_name: str) -> bool:
        package = module_name.partition(".")[0]
        path = getattr(sys.modules.get(module_name), "__file__", None)
        is_user_file = path is not None and not is_library_file(Path(path))
        return package != "shiftrec" and (package == self.root_package or is_user_file)

    def _describe_class(self, cls: type) -> Iterator[object]:
        yield self.describe_value(cls.__bases__)
        # The values of a settings class are part of each cache key already.
        for name, value in () if issubclass(cls, BaseModel) else sorted(vars(cls).items()):
            if callable(value) or not name.startswith("__"):
                yield name, self.describe_value(getattr(value, "func", value))

    def _describe_function(self, function: FunctionType) -> Iterator[object]:
        instructions = list(_list_instructions(function.__code__))
        yield [(i.opname, self.describe_value(i.argval)) for i in instructions]
        yield self.describe_value((function.__defaults__, function.__kwdefaults__), True)
        cells = tuple(
            cell.cell_contents for cell in function.__closure__ or () if cell != CellType()
        )
        yield self.describe_value(cells, is_required=True)
        names = sorted({i.argval for i in instructions if i.opcode in dis.hasname})
        for value in (function.__globals__[n] for n in names if n in function.__globals__):
            if isinstance(value, ModuleType) and self._is_local(value.__name__):
                value = tuple(vars(value).get(name) for name in names)
            yield self.describe_value(value)


def _list_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code` and its nested functions, without those for the layout."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _list_instructions(instruction.argval)
        elif (
            instruction.opname not in ("NOP", "EXTENDED_ARG")
            and instruction.opcode not in dis.hasjrel
        ):
            yield instruction
