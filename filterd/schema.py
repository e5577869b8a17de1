"""Building dataclasses from parsed YAML or JSON, with errors that name the key."""

import math
import os
import reprlib
import sys
from dataclasses import MISSING, fields, is_dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, cast, get_args, get_origin

T = TypeVar("T")

_WORDS_FOR = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class SchemaError(Exception):
    pass


class Between(NamedTuple):
    """Annotates a number with its range, ends included."""

    low: float
    high: float


ONE_OR_MORE = "one or more"  # annotates a list that may be given as its one item, and not empty


def brief(value: object) -> str:
    """A few YAML aliases can stand for a value that would take gigabytes to write out."""
    writer = reprlib.Repr()
    writer.maxlevel, writer.maxstring = 2, 80
    return writer.repr(value)


def build(kind: type[T], value: object) -> T:
    """A class with a `parse` method is built from text by it, and may raise ValueError."""
    return cast(T, _build(kind, value, ""))


def _build(kind: Any, value: object, key: str) -> object:
    if type(value) is kind and (kind is not float or math.isfinite(cast(float, value))):
        return value  # the usual case, of which a long listing has millions
    origin, arguments = _parts_of(kind)

    def expect(holds: bool, what: str) -> None:
        if not holds:
            raise SchemaError(f"{key or 'the file'} must be {what}, not {brief(value)}")

    if origin in (UnionType, Union):
        is_null = value is None and NoneType in get_args(kind)
        return None if is_null else _build(arguments[0], value, key)
    if origin is Annotated and arguments[1] == ONE_OR_MORE:
        expect(value not in (None, []), "a value, or a list of some")
        return _build(arguments[0], value if isinstance(value, list) else [value], key)
    if origin is Annotated:
        number, (low, high) = cast(float, _build(arguments[0], value, key)), arguments[1]
        expect(low <= number <= high, f"between {low} and {high}")
        return number
    if origin is Literal:
        is_listed = any(value == it and type(value) is type(it) for it in arguments)  # True == 1
        expect(is_listed, "one of " + ", ".join(map(str, arguments)).lower())
        return value
    if origin is tuple:
        expect(isinstance(value, list | None), "a list")
        entries = cast(list[object], value or [])
        return tuple(_build(arguments[0], item, key + _name_of(item)) for item in entries)
    if origin is dict:
        expect(isinstance(value, dict | None), "a mapping")
        items = cast(dict[str, object], value or {}).items()
        expect(all(isinstance(name, str) for name, _ in items), "a mapping whose keys are text")
        return {name: _build(arguments[1], item, f"{key}.{name}") for name, item in items}
    if kind is Path:
        expect(isinstance(value, str) and value != "" and is_path(value), "a path")
        try:
            return Path(str(value)).expanduser()
        except RuntimeError:
            raise SchemaError(f"{key}: {brief(value)} names a user who does not exist") from None
    if hasattr(kind, "parse"):
        if not isinstance(value, str) and getattr(kind, "is_secret", False):
            raise SchemaError(f"{key} must be text")
        expect(isinstance(value, str), "text")
        try:
            return kind.parse(value)
        except ValueError as error:
            raise SchemaError(f"{key}: {error}") from error
    if is_dataclass(kind):
        if isinstance(value, str) and fields(kind)[0].name == "name":  # its name alone will do
            value = {"name": value}
        expect(isinstance(value, dict | None), "a mapping of keys to values")
        return _build_dataclass(kind, cast(dict[str, object], value or {}), key and key + ".")
    if kind is float and type(value) is int:
        value = float(value) if abs(value) < sys.float_info.max else math.inf
    expect(type(value) is kind, _WORDS_FOR[kind])
    expect(not isinstance(value, float) or math.isfinite(value), "finite")
    return value


def _name_of(entry: object) -> str:
    """So that an error says which entry of a long list it is in."""
    name = entry.get("name") if isinstance(entry, dict) else None
    return f"[{name[:60]}]" if isinstance(name, str) and name.isprintable() else ""


@cache
def _parts_of(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), tuple(it for it in get_args(kind) if it is not NoneType)


def is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False


def _build_dataclass(kind: Any, given: dict[str, object], prefix: str) -> object:
    known, required = _fields_of(kind)
    for name in given:
        if name not in known:
            near = get_close_matches(str(name), known, n=1)
            hint = f" (did you mean {prefix}{near[0]}?)" if near else ""
            raise SchemaError(f"unknown key {prefix}{name}{hint}")
        if given[name] in (None, {}) and getattr(kind, "takes_no_blank", False):
            raise SchemaError(f"{prefix}{name} is empty: give it a value, or leave it out")
    for name in required:
        if name not in given:
            raise SchemaError(f"{prefix}{name} is missing")
    return kind(**{name: _build(known[name], given[name], prefix + name) for name in given})


@cache
def _fields_of(kind: Any) -> tuple[dict[str, Any], list[str]]:
    """Their types, and the names of those that have no default."""
    required = [
        it.name for it in fields(kind) if it.default is MISSING and it.default_factory is MISSING
    ]
    return {it.name: it.type for it in fields(kind)}, required
