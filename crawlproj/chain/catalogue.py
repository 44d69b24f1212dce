"""Finds an element's class by name, and reads its options and its description off it."""

import inspect
import sys
import textwrap
from collections.abc import Iterator
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from crawlproj.chain.element import Element, OptionError, Wrapper
from crawlproj.chain.elements.control import Dispatcher, Retry
from crawlproj.chain.elements.extraction import If, Record, RegexParser, Select
from crawlproj.chain.elements.fetching import GetPage
from crawlproj.chain.elements.lists import ReadUrls
from crawlproj.chain.elements.sinks import FileOutput, Print, SaveResult
from crawlproj.common.text import cause_of, without_password
from crawlproj.common.user_input import suggestion, switch
from crawlproj.errors import UsageError

BUILT_IN: dict[str, type[Element]] = {
    kind.__name__: kind
    for kind in (
        *(GetPage, ReadUrls, RegexParser, Select, Record, If),
        *(Retry, Dispatcher, FileOutput, Print, SaveResult),
    )
}
_EXPECTED = {int: "a whole number", float: "a number", bool: "1 or 0"}


def element_class(name: str) -> type[Element]:
    """The class for a built-in element's name, or for a dotted path. Raises UsageError."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if "." not in name or not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"no element is named {without_password(name)}{suggestion(name, BUILT_IN)}")
    module, _, class_name = name.rpartition(".")
    kinds = _elements_in(module)
    if class_name not in kinds:
        raise UsageError(f"{module} has no element {class_name}{suggestion(class_name, kinds)}")
    return kinds[class_name]


class Options:
    """The keyword parameters of an element's class."""

    def __init__(self, kind: type[Element]) -> None:
        parameters = list(inspect.signature(kind).parameters.values())[issubclass(kind, Wrapper) :]
        self.takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)
        self.named = {
            each.name: each
            for each in parameters
            if each.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        }
        self.required = [name for name, each in self.named.items() if each.default is Parameter.empty]

    def read(self, name: str, text: str) -> Any:
        wanted = _type_of(self.named[name]) if name in self.named else str
        try:
            return switch(text) if wanted is bool else wanted(text)
        except ValueError:
            raise OptionError(name, f"expected {_EXPECTED[wanted]}") from None


def description(kind: type[Element]) -> str:
    summary = textwrap.wrap(" ".join((kind.__doc__ or "").split()), 96)
    return "\n    ".join([" ".join(_usage(kind)), *summary])


def _usage(kind: type[Element]) -> Iterator[str]:
    options = Options(kind)
    yield kind.__name__
    for name, parameter in options.named.items():
        default = "" if parameter.default is None else parameter.default
        yield f"{name}=" if name in options.required else f"[{name}={default}]"
    if options.takes_any:
        yield "NAME=VALUE ..."
    if issubclass(kind, Wrapper):
        yield "( ... )"


def _type_of(parameter: Parameter) -> type:
    """An option's type, by its annotation, which may be a string, or else by its default."""
    hint = type(parameter.default) if parameter.annotation is Parameter.empty else parameter.annotation
    if isinstance(hint, str):
        names = {name.strip() for name in hint.split("|")} - {"None"}
    else:
        names = {getattr(each, "__name__", "") for each in get_args(hint) or [hint] if each is not NoneType}
    return next((kind for kind in _EXPECTED if names == {kind.__name__}), str)


def _elements_in(module: str) -> dict[str, type[Element]]:
    # Last, so that a file there cannot stand in for a library.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        members = vars(import_module(module))
    except Exception as error:
        raise UsageError(f"cannot import {module}: {cause_of(error)}") from None
    return {
        name: kind for name, kind in members.items() if inspect.isclass(kind) and issubclass(kind, Element)
    }
