"""What a parameter may be, said once in its annotation: the checks and their messages follow from it."""

import math
import numbers
import types
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import jax
import numpy as np

from bandax.core.errors import InputError

LARGEST_COUNT = 2**31 - 1
# Squares and long sums of numbers up to this size are still finite in float32.
LARGEST_NUMBER = 1e14


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float
    open_below: bool = False

    def holds(self, x: Any) -> Any:
        return (x > self.low if self.open_below else x >= self.low) & (x <= self.high)

    def __str__(self) -> str:
        low, high = (f"{x:,}" if isinstance(x, int) else f"{x:g}" for x in (self.low, self.high))
        return f"above {low} and at most {high}" if self.open_below else f"from {low} to {high}"


Real = Annotated[float, Bounds(-LARGEST_NUMBER, LARGEST_NUMBER)]
NonNegative = Annotated[float, Bounds(0, LARGEST_NUMBER)]
Positive = Annotated[float, Bounds(1 / LARGEST_NUMBER, LARGEST_NUMBER)]
Probability = Annotated[float, Bounds(0, 1)]
Fraction = Annotated[float, Bounds(0, 1, open_below=True)]
Count = Annotated[int, Bounds(1, LARGEST_COUNT)]

_UNFIT = object()
_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value as a plain instance of its annotation, so that 2 and np.float32(2) are one parameter."""
    cast = value if isinstance(value, jax.core.Tracer) else _cast(value, annotation)
    if (
        annotation is float
        and isinstance(cast, float)
        and (0 < abs(cast) < _TINY or _HUGE < abs(cast) < math.inf)
    ):
        raise InputError(f"{name} must fit in a float32, from 1.2e-38 to 3.4e38 in size, but is {cast!r}.")
    if cast is _UNFIT:
        shown = value.item() if isinstance(value, np.generic) else value
        raise InputError(f"{name} must be {allowed(annotation)}, but is {shown!r}.")
    return cast


def checked_array(name: str, values: Any, annotation: Any) -> np.ndarray:
    """A number or a vector as float64, each element of which fits the annotation."""
    if not (isinstance(values, np.ndarray | jax.Array) and values.dtype.kind in "fiu"):
        values = np.array(values, object)
    if values.ndim > 1:
        raise InputError(f"{name} must be a flat list of numbers, but has the shape {values.shape}.")
    array = np.asarray(values).reshape(-1)
    suspects = (
        range(array.size) if array.dtype == object else np.flatnonzero(~get_args(annotation)[1].holds(array))
    )
    for i in suspects:
        checked(f"{name}[{i}]" if values.ndim else name, array[i], annotation)
    return array.astype(np.float64).reshape(values.shape)


def _is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, types.UnionType)


def _cast(value: Any, annotation: Any) -> Any:
    if _is_union(annotation):
        return next(
            (cast for option in get_args(annotation) if (cast := _cast(value, option)) is not _UNFIT), _UNFIT
        )
    if get_origin(annotation) is Annotated:
        cast = _cast(value, get_args(annotation)[0])
        bounds = [extra for extra in get_args(annotation) if isinstance(extra, Bounds)]
        return cast if cast is not _UNFIT and all(each.holds(cast) for each in bounds) else _UNFIT
    if get_origin(annotation) is Literal:
        return value if value in get_args(annotation) else _UNFIT
    if annotation in (float, int, bool):
        return _cast_scalar(value, annotation)
    if annotation in (str, types.NoneType) or (isinstance(annotation, type) and hasattr(annotation, "noun")):
        return value if isinstance(value, annotation) else _UNFIT
    return value  # the annotation is not one that is checked


def _cast_scalar(value: Any, kind: type) -> Any:
    if isinstance(value, np.generic | np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real) or isinstance(value, bool) != (kind is bool):
        return _UNFIT
    if kind is int:
        return math.floor(value) if value % 1 == 0 else _UNFIT
    try:
        return _UNFIT if math.isnan(value) else kind(value)
    except OverflowError:  # an integer beyond the largest float
        return _UNFIT


def allowed(annotation: Any) -> str:
    """What fits an annotation, in words."""
    if _is_union(annotation):
        return " or ".join(map(allowed, get_args(annotation)))
    if get_origin(annotation) is Annotated:
        kind, *extras = get_args(annotation)
        return " ".join([allowed(kind), *(str(extra) for extra in extras if isinstance(extra, Bounds))])
    if get_origin(annotation) is Literal:
        return " or ".join(map(repr, get_args(annotation)))
    nouns = {
        float: "a number",
        int: "a whole number",
        bool: "True or False",
        str: "text",
        types.NoneType: "None",
    }
    return nouns.get(annotation) or getattr(annotation, "noun", str(annotation))
