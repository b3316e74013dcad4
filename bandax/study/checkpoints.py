"""Where a trial's curves are recorded."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bandax.core.errors import InputError
from bandax.core.parameters import Count, checked

DEFAULT_CHECKPOINTS = 100
Checkpoints = int | list[int] | str


def checked_checkpoints(checkpoints: Any, longest: int) -> Checkpoints:
    if isinstance(checkpoints, str):
        if checkpoints != "all":
            raise InputError(
                f"checkpoints must be a count, a list of steps or 'all', but is {checkpoints!r}."
            )
        return checkpoints
    if not isinstance(checkpoints, Iterable) or getattr(checkpoints, "ndim", 1) == 0:
        return checked("checkpoints", checkpoints, Count)
    steps = [checked(f"checkpoints[{i}]", step, Count) for i, step in enumerate(checkpoints)]
    if max(steps, default=0) > longest:
        raise InputError(
            f"checkpoints must be from 1 to the horizon, {longest:,}, but one is {max(steps):,}."
        )
    return steps


def most_checkpoints(checkpoints: Checkpoints, lengths: set[int]) -> int:
    """A bound on their number that is safe to work out before there is memory for them."""
    if isinstance(checkpoints, list):
        return len(checkpoints) + len(lengths)
    return max(lengths) if isinstance(checkpoints, str) else min(max(lengths), checkpoints * len(lengths))


def all_checkpoints(checkpoints: Checkpoints, lengths: set[int]) -> np.ndarray:
    """The steps for trials of these lengths. Each trial records at all that it reaches, and at its end."""
    if isinstance(checkpoints, str):
        return np.arange(1, max(lengths) + 1)
    if isinstance(checkpoints, list):
        return np.unique([*checkpoints, *lengths])
    counts = {length: min(checkpoints, length) for length in lengths}
    return np.unique(np.concatenate([np.arange(1, n + 1) * length // n for length, n in counts.items()]))
