"""Edits between two runs, as in a notebook."""

import types

import jax.numpy as jnp
import numpy as np
import pytest

import bandax as bx
from bandax.engine.simulator import separate, simulator_for
from bandax.study.devices import FUSED_CPU

PROBLEM = bx.Bernoulli([0.0, 0.0, 0.0])
NOTEBOOK = """
offset, table, options, traces = 0, np.zeros(1, int), types.SimpleNamespace(offset=0), []
def helper(): return 0
class Fixed(bx.Agent):
    extra = 0
    def init(self, key, spec): return ()
    def update(self, key, state, feedback, t): return state
    def act(self, key, state, observation, t):
        traces.append(t)
        return jnp.int32(offset + helper() + table[0] + options.offset + self.extra)
"""


@pytest.fixture
def notebook():
    names = {"__name__": "__main__", "bx": bx, "jnp": jnp, "np": np, "types": types}
    exec(NOTEBOOK, names)
    return names


@pytest.mark.parametrize(
    "edit",
    [
        "offset = 1",
        "def helper(): return 1",
        "table[0] = 1",
        "options.offset = 1",
        "Fixed.extra = 1",
        "Fixed.act = lambda *_: 1",
    ],
)
def test_an_edit_reaches_the_next_run(notebook, edit):
    def pulls():
        return bx.run(PROBLEM, notebook["Fixed"](), horizon=5, trials=2)["Fixed"].pulls.values.tolist()

    assert pulls() == [5, 0, 0]
    exec(edit, notebook)
    assert pulls() == [0, 5, 0]


def test_other_changes_do_not_recompile(notebook):
    def simulator():
        return simulator_for(separate(notebook["Fixed"](), PROBLEM)[0], (FUSED_CPU,), False)

    first = simulator()
    exec("traces.clear(); unrelated = t = 3; offset = 0; table = table.copy()", notebook)
    assert simulator() is first
