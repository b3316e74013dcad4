"""Keeps a NaN from passing for a decision.

`jnp.argmax` reads a NaN as the largest value, so an agent whose scores go wrong would quietly play
the first bad arm. Inside `act`, an arg-extreme of a NaN gives `NO_ACTION` instead. If the agent
goes on to play that, the trial loop reports it; if the agent discards it, nothing happens.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal, jaxpr_as_fun, jaxprs_in_params

from bandax.core.choice import NO_ACTION

_EXTREMES = ("argmax", "argmin")


def strict_about_nan(decide: Callable[[], jax.Array]) -> jax.Array:
    closed = jax.make_jaxpr(decide)()
    (action,) = _evaluate(closed) if _has_extreme(closed.jaxpr) else jaxpr_as_fun(closed)()
    return action


def _has_extreme(jaxpr: Any) -> bool:
    return any(
        e.primitive.name in _EXTREMES or any(map(_has_extreme, jaxprs_in_params(e.params)))
        for e in jaxpr.eqns
    )


def _evaluate(closed: Any, *arguments: Any) -> list[Any]:
    jaxpr = closed.jaxpr
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *arguments), strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for eqn in jaxpr.eqns:
        name, inputs = eqn.primitive.name, [read(x) for x in eqn.invars]
        encloses = any(map(_has_extreme, jaxprs_in_params(eqn.params)))
        if name == "jit" and encloses:
            outputs = _evaluate(eqn.params["jaxpr"], *inputs)
        elif name == "cond" and encloses:
            branches = [functools.partial(_evaluate, branch) for branch in eqn.params["branches"]]
            outputs = lax.switch(inputs[0], branches, *inputs[1:])
        else:
            outputs = _bind(eqn, inputs)
        if name in _EXTREMES:
            outputs = [jnp.where(jnp.isnan(inputs[0]).any(eqn.params["axes"]), NO_ACTION, outputs[0])]
        values.update(zip(eqn.outvars, outputs, strict=True))
    return [read(x) for x in jaxpr.outvars]


def _bind(eqn: Any, inputs: list[Any]) -> list[Any]:
    result = eqn.primitive.bind(*inputs, **eqn.primitive.get_bind_params(eqn.params))
    return result if eqn.primitive.multiple_results else [result]
