"""Hashes of values, and of Python source without its comments, docstrings and formatting."""

import ast
import json
from hashlib import sha256
from pathlib import Path

PACKAGE_ROOT = Path(__file__).parents[1]
RUN_PACKAGES = ("benchmark", "common", "metrics", "models", "splits")
"""The packages whose code splits, trains or evaluates."""


def hash_values(*values: object) -> str:
    """Return 12 hexadecimal digits that identify the JSON form of `values`."""
    return sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]


def hash_source(code: bytes) -> str:
    """Return a hash of the syntax tree of `code`, or of its bytes if it does not parse."""
    try:
        content = repr(_serialize_node(ast.parse(code))).encode()
    except (SyntaxError, ValueError):
        content = code
    return sha256(content).hexdigest()[:16]


def has_source_changed(path: str, expected_hash: str) -> bool:
    """Return whether the file at `path` exists and has a hash other than `expected_hash`."""
    return Path(path).is_file() and hash_source(Path(path).read_bytes()) != expected_hash


def _serialize_node(node: object) -> object:
    """Omit empty fields, whose number depends on the Python version."""
    if isinstance(node, list):
        return [_serialize_node(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, _serialize_node(value)) for name, value in ast.iter_fields(node))
    return type(node).__name__, [(name, value) for name, value in fields if value not in (None, [])]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
