"""The errors that bandax raises on purpose. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A parameter, study or file cannot be used. Raised before anything is simulated."""


class SimulationError(RuntimeError):
    """A trial reached a NaN or an impossible action, or a GPU failed, so no result can be trusted."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence or two that offer the nearest choice, and list them all."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).casefold(), by_folded, n=1, cutoff=0.5)
    hint = f"Did you mean {by_folded[nearest[0]]!r}? " if nearest else ""
    listed = ", ".join(list(by_folded.values())[:30]) + (", ..." if len(by_folded) > 30 else "")
    return hint + (f"The choices are: {listed}." if by_folded else "There are none to choose from.")
