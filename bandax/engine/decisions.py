"""Keeps a NaN from passing for a decision.

`jnp.argmax` reads a NaN as the largest value, so an agent whose scores go wrong would quietly play
the first bad arm. Sorting and `jax.random.choice` do much the same. Inside `act`, an index that comes
of comparing a NaN is `NO_ACTION` instead. If the agent goes on to play that, the trial loop reports
it; if the agent discards it, nothing happens.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal, jaxpr_as_fun, jaxprs_in_params

from bandax.core.choice import NO_ACTION

_RANKINGS = ("argmax", "argmin", "sort", "top_k")
_LOOKUPS = ("gather", "dynamic_slice")
_LOOP_PARTS = {"scan": ("jaxpr",), "while": ("cond_jaxpr", "body_jaxpr")}


def strict_about_nan(decide: Callable[[], jax.Array]) -> jax.Array:
    closed = jax.make_jaxpr(decide)()
    (action,) = _evaluate(closed) if _has_ranking(closed.jaxpr) else jaxpr_as_fun(closed)()
    return jnp.asarray(action)  # a constant comes back as a Python number


def _is_ranking(eqn: Any) -> bool:
    """Whether an operation turns floats into indices."""
    named = eqn.primitive.name in _RANKINGS or eqn.params.get("name") == "searchsorted"
    return named and jnp.issubdtype(eqn.invars[0].aval.dtype, jnp.floating)


def _has_ranking(jaxpr: Any) -> bool:
    return any(_is_ranking(e) or any(map(_has_ranking, jaxprs_in_params(e.params))) for e in jaxpr.eqns)


def _met_nan(eqn: Any, inputs: list[Any]) -> jax.Array:
    """For each index that a ranking gives, whether a NaN had a part in it."""
    is_nan = jnp.isnan(inputs[0])
    if eqn.primitive.name == "jit":  # searchsorted
        return is_nan.any() | jnp.isnan(inputs[1])
    if "axes" in eqn.params:
        return is_nan.any(eqn.params["axes"])
    return is_nan.any(eqn.params.get("dimension", eqn.params.get("axis", -1)), keepdims=True)


def _evaluate(closed: Any, *arguments: Any) -> list[Any]:
    jaxpr = closed.jaxpr
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *arguments), strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for eqn in jaxpr.eqns:
        name, inputs = eqn.primitive.name, [read(x) for x in eqn.invars]
        encloses = any(map(_has_ranking, jaxprs_in_params(eqn.params)))
        if name == "jit" and encloses:
            outputs = _evaluate(eqn.params["jaxpr"], *inputs)
        elif name == "cond" and encloses:
            branches = [functools.partial(_evaluate, branch) for branch in eqn.params["branches"]]
            outputs = lax.switch(inputs[0], branches, *inputs[1:])
        elif name in _LOOP_PARTS and encloses:
            outputs = _bind(eqn, inputs, **{part: _rewritten(eqn.params[part]) for part in _LOOP_PARTS[name]})
        else:
            outputs = _bind(eqn, inputs)
        if _is_ranking(eqn):
            spoilt = _met_nan(eqn, inputs)
            outputs = [jnp.where(spoilt, NO_ACTION, x) if x.dtype == jnp.int32 else x for x in outputs]
        elif name in _LOOKUPS and outputs[0].size == 1 and outputs[0].dtype == jnp.int32:
            # JAX clamps an index, so `candidates[argmax(scores)]` would give the first candidate.
            lost = sum((jnp.asarray(i).astype(jnp.int32) < NO_ACTION // 2).sum() for i in inputs[1:])
            outputs = [jnp.where(lost > 0, NO_ACTION, outputs[0])]
        values.update(zip(eqn.outvars, outputs, strict=True))
    return [read(x) for x in jaxpr.outvars]


def _rewritten(closed: Any) -> Any:
    types = (jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in closed.in_avals)
    return jax.make_jaxpr(functools.partial(_evaluate, closed))(*types)


def _bind(eqn: Any, inputs: list[Any], **replaced: Any) -> list[Any]:
    result = eqn.primitive.bind(*inputs, **eqn.primitive.get_bind_params(eqn.params | replaced))
    return result if eqn.primitive.multiple_results else [result]
