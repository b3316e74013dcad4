"""Finds values that are always equal, and keeps one of each.

Beyond repeated expressions, this finds loop carries that start equal and change alike, such as a
count that two independent pieces of code both keep. It assumes that carries which start equal stay
so, and splits them until one turn of the loop bears the assumption out.
"""

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Sequence

from bandax.fuse.program import Block, Op, Var

Known = ChainMap[Hashable, Var]


def share_equal_values(program: Block, first_state: Sequence[Var] = ()) -> None:
    """With `first_state`, the program is one turn of a loop: its last parameters start as those
    variables of another program, and are then its own results."""
    finder = _Finder()
    if first_state:
        state = program.parameters[-len(first_state) :]
        finder.loop(state, first_state, program.results, lambda: finder.block(program, ChainMap()))
    else:
        finder.block(program, ChainMap())
    finder.rewrite(program)


def _firsts(variables: Sequence[Var], keys: Iterable[Hashable]) -> list[Var]:
    """For each variable, the first one with the same key."""
    first: dict[Hashable, Var] = {}
    return [first.setdefault(key, var) for var, key in zip(variables, keys, strict=True)]


class _Finder:
    def __init__(self) -> None:
        self.equal: dict[Var, Var] = {}  # to an earlier variable that is in scope, or to itself

    def of(self, variables: Iterable[Var]) -> tuple[Var, ...]:
        return tuple(self.equal.get(var, var) for var in variables)

    def block(self, block: Block, outer: Known) -> None:
        known = outer.new_child()
        for op in block.ops:
            self.equal.update(zip(op.outputs, self.outputs(op, known), strict=True))

    def outputs(self, op: Op, known: Known) -> list[Var]:
        def blocks() -> None:
            for block in op.blocks:
                self.block(block, known)

        if op.name == "while":
            body = op.blocks[1]
            self.loop(body.parameters, self.of(op.inputs), body.results, blocks)
            return _firsts(op.outputs, self.of(body.parameters))
        blocks()
        if op.name == "cond":
            return _firsts(op.outputs, zip(*(self.of(branch.results) for branch in op.blocks), strict=True))
        if op.blocks:
            return op.outputs
        (output,) = op.outputs
        signature = (op.name, self.of(op.inputs), output.shape, output.dtype, *op.params.items())
        return [known.setdefault(signature, output)]

    def loop(
        self, carry: list[Var], starts: Sequence[Var], results: list[Var], turn: Callable[[], None]
    ) -> None:
        assumed, borne_out = None, _firsts(carry, starts)
        while assumed != borne_out:
            assumed = borne_out
            self.equal.update(zip(carry, assumed, strict=True))
            turn()
            borne_out = _firsts(carry, zip(assumed, self.of(results), strict=True))

    def rewrite(self, block: Block) -> None:
        block.results = list(self.of(block.results))
        for op in block.ops:
            op.inputs = list(self.of(op.inputs))
            for inner in op.blocks:
                self.rewrite(inner)
