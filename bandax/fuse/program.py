"""The compiler's own small language: a jaxpr with calls inlined and keys taken apart into words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Shape = tuple[int, ...]
KINDS = {"float32": "f", "int32": "i", "uint32": "u", "bool": "b"}


class Unsupported(ValueError):
    """The program uses an operation or a type that the compiler has no rule for."""


@dataclass(eq=False)
class Var:
    """An array, as one lane sees it. It is shared by all lanes unless `per_lane`."""

    shape: Shape
    dtype: str
    constant: np.ndarray | None = None
    per_lane: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def kind(self) -> str:
        return KINDS[self.dtype]


@dataclass(eq=False)
class Op:
    """A JAX primitive. Three of them hold blocks, which may read any variable around them.

    cond     inputs: the branch number    blocks: the branches
    while    inputs: the first carry      blocks: test and body, which have the same parameters
    reduce   inputs: arrays, then starts  blocks: the function that combines two tuples
    """

    name: str
    inputs: list[Var]
    outputs: list[Var]
    params: dict[str, Any] = field(default_factory=dict)
    blocks: list["Block"] = field(default_factory=list)

    def reads(self) -> list[Var]:
        """The inputs, then whatever the blocks take from around them."""
        return [*self.inputs, *dict.fromkeys(var for block in self.blocks for var in block.free())]


@dataclass(eq=False)
class Block:
    parameters: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)

    def free(self) -> list[Var]:
        """The variables that the block reads and does not define."""
        own = {*self.parameters, *(var for op in self.ops for var in op.outputs)}
        read = [*(var for op in self.ops for var in op.reads()), *self.results]
        return [var for var in dict.fromkeys(read) if var not in own]

    def walk(self) -> Iterator[Op]:
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()


def prune(block: Block) -> None:
    """Drop the operations, branch results and loop carries that the block's results do not need."""
    needed, kept = set(block.results), []
    for op in reversed(block.ops):
        wanted = [i for i, var in enumerate(op.outputs) if var in needed]
        if not wanted:
            continue
        if op.name == "while":
            _prune_loop(op, wanted)
        elif op.name == "cond":
            op.outputs = [op.outputs[i] for i in wanted]
            for branch in op.blocks:
                branch.results = [branch.results[i] for i in wanted]
                prune(branch)
        needed.update(op.reads())
        kept.append(op)
    block.ops = kept[::-1]


def _prune_loop(loop: Op, wanted: list[int]) -> None:
    test, body = loop.blocks
    prune(test)
    needed = {*Block([], test.ops, test.results).free(), *(body.parameters[i] for i in wanted)}
    backwards = [(op.outputs, op.reads()) for op in reversed(body.ops)]
    carries: list[int] = []
    while len(more := [i for i, var in enumerate(body.parameters) if var in needed]) > len(carries):
        carries = more
        needed.update(body.results[i] for i in carries)
        for outputs, reads in backwards:
            if not needed.isdisjoint(outputs):
                needed.update(reads)
    loop.inputs = [loop.inputs[i] for i in carries]
    loop.outputs = [loop.outputs[i] for i in carries]
    test.parameters = body.parameters = [body.parameters[i] for i in carries]
    body.results = [body.results[i] for i in carries]
    prune(body)
