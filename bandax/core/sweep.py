"""Sweeps, and the calls that wait for a sweep's values to be filled in."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from bandax.core.errors import InputError, suggestion

Function = TypeVar("Function", bound=Callable)


@dataclass(frozen=True, eq=False)
class Sweep:
    values: tuple[Any, ...]
    name: str | None
    labels: tuple[Any, ...] | None

    def __repr__(self) -> str:
        values = dict(zip(self.labels, self.values, strict=True)) if self.labels else list(self.values)
        return f"sweep({values!r}" + (f", name={self.name!r})" if self.name else ")")


def sweep(values: Iterable[Any] | Mapping[Any, Any], name: str | None = None) -> Any:
    """Stands in for a parameter, an environment or the horizon, and runs the study at each value.

    Sweeps cross, except that those with the same `name` move in step. The result gains a dimension
    called `name`, or else named after the parameter. A dict labels its values with its keys.

    >>> bx.UCB(c=bx.sweep([0.5, 1.0]))
    UCB(c=sweep([0.5, 1.0]))
    """
    is_scalar = not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0
    if is_scalar or isinstance(values, str | bytes | set):
        raise InputError(f"sweep takes a list or a dict of values, but was given {values!r}.")
    if name is not None and not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"A sweep's name must be letters, digits and underscores, but is {name!r}.")
    labels = tuple(values) if isinstance(values, Mapping) else None
    items = tuple(values.values() if isinstance(values, Mapping) else values)
    if not items:
        raise InputError("A sweep needs at least one value, but has none.")
    if is_swept(items):
        raise InputError("A sweep's values cannot hold sweeps. Sweep each parameter, or list several agents.")
    return Sweep(items, name, labels)


@dataclass(frozen=True, eq=False)
class Template:
    """A constructor call with a sweep among its arguments.

    Each sweep point makes the call with plain values, so constructors and their checks never meet
    a sweep, whatever they do with their arguments.
    """

    build: Callable[..., Any]
    arguments: dict[str, Any]

    def __repr__(self) -> str:
        return f"{self.build.__qualname__}({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"


def is_swept(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return (
        any(map(is_swept, value)) if isinstance(value, list | tuple) else isinstance(value, Sweep | Template)
    )


def named_arguments(function: Callable, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments by name, or an error that says which one is misspelt or missing."""
    signature, owner = inspect.signature(function), function.__qualname__
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        for name in kwargs:
            if name not in signature.parameters:
                raise InputError(
                    f"{owner} has no parameter {name!r}. {suggestion(name, signature.parameters)}"
                )
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise InputError(f"{owner}: {error}.") from None
    return dict(zip(signature.parameters, args, strict=False)) | kwargs


def sweepable(method: Function) -> Function:
    """Lets a class method that builds an agent or environment take sweeps, as constructors do."""

    @functools.wraps(method)
    def build(cls: type, *args: Any, **kwargs: Any) -> Any:
        bound = method.__get__(cls)
        arguments = named_arguments(bound, args, kwargs)
        return Template(bound, arguments) if is_swept(arguments) else bound(*args, **kwargs)

    return build  # type: ignore[return-value]
