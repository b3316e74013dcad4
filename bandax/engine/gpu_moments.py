"""Reduces blocks of trials on the GPU, so that only their moments travel to the host.

The kernel is what `moments.total_of` does to numbers that write LLVM text when they are added or
multiplied. So it merges by the same formula in the same order, and gives the same bits.
"""

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandax.engine.moments import Moments, each_alone, total_of
from bandax.fuse.cuda import GpuArray
from bandax.fuse.gpu import GLOBAL, WARP, GpuFunction

GROUPS = 32  # in a block
BLOCK_TRIALS = GROUPS * WARP
# For each kind of NumPy type: LLVM's, and the instruction that makes a double of it.
_TYPES = {"f": ("float", "fpext"), "i": ("i32", "sitofp"), "u": ("i32", "uitofp"), "b": ("i8", "uitofp")}


def block_moments(parts: Sequence[GpuArray], blocks: int, columns: int) -> Moments:
    """For each of the first blocks, the moments of the first columns of the parts' sum.

    The parts have the shape (groups, *shape, warp), and a column is an element of `shape`.
    """
    first, all_columns = parts[0], math.prod(parts[0].shape[1:-1])
    assert blocks * GROUPS <= len(first)
    assert columns <= all_columns
    sizes = first.stream.put(np.array([columns, all_columns], np.int64))
    results = first.stream.empty((blocks, columns, 2), np.float64)
    reduction(first.dtype.kind, len(parts)).launch(blocks * columns, [sizes, results, *parts])
    mean, squares = np.moveaxis(results[:], -1, 0)
    return Moments(BLOCK_TRIALS, mean, squares)


class _Code:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.lines: list[str] = []

    def emit(self, instruction: str) -> str:
        self.lines.append(f"{(name := f'%{self.prefix}{len(self.lines)}')} = {instruction}")
        return name

    def element(self, type_: str, pointer: str, *places: Any) -> str:
        """Pointers are written with their types, here and below."""
        indices = "".join(f", i64 {place}" for place in places)
        return f"{pointer.rpartition(' ')[0]} {self.emit(f'getelementptr {type_}, {pointer}{indices}')}"

    def load(self, type_: str, pointer: str, place: Any) -> str:
        return self.emit(f"load {type_}, {self.element(type_, pointer, place)}")

    def store(self, moments: Moments, pointer: str, place: str) -> None:
        for i, number in enumerate((moments.mean.item(), moments.squares.item())):
            self.lines.append(
                f"store double {number.text}, {self.element('[2 x double]', pointer, place, i)}"
            )


class _Double:
    def __init__(self, code: _Code, text: str) -> None:
        self.code, self.text = code, text

    def _apply(self, opcode: str, other: "_Double | float") -> "_Double":
        operand = other.text if isinstance(other, _Double) else "0x" + struct.pack(">d", other).hex()
        return _Double(self.code, self.code.emit(f"{opcode} double {self.text}, {operand}"))

    def __add__(self, other: "_Double") -> "_Double":
        return self._apply("fadd", other)

    def __sub__(self, other: "_Double") -> "_Double":
        return self._apply("fsub", other)

    def __mul__(self, other: "_Double | float") -> "_Double":
        return self._apply("fmul", other)


@functools.cache
def reduction(kind: str, parts: int) -> GpuFunction:
    """A thread for each column of each block. It merges each group's trials, and then the groups."""
    (type_, widen), each_group, whole_block = _TYPES[kind], _Code("g"), _Code("b")
    values = np.empty((parts, WARP, 1), object)
    for part, lane in np.ndindex(parts, WARP):
        value = each_group.load(type_, f"{GLOBAL} %part{part}", each_group.emit(f"add i64 %start, {lane}"))
        values[part, lane] = _Double(each_group, each_group.emit(f"{widen} {type_} {value} to double"))
    each_group.store(total_of(each_alone(values.sum(0))), "ptr %merged", "%turn")
    merged = [_Double(whole_block, whole_block.load("double", "ptr %merged", i)) for i in range(2 * GROUPS)]
    mean, squares = np.reshape(np.array(merged), (GROUPS, 1, 2)).transpose(2, 0, 1)
    whole_block.store(total_of(Moments(WARP, mean, squares)), f"{GLOBAL} %results", "%thread")
    return GpuFunction(
        ["%sizes", "%results", *(f"%part{part}" for part in range(parts))],
        """ %merged = alloca [{groups} x [2 x double]]
            %sizes.both = load [2 x i64], {pointer} %sizes
            %columns = extractvalue [2 x i64] %sizes.both, 0
            %all.columns = extractvalue [2 x i64] %sizes.both, 1
            %block = udiv i64 %thread, %columns
            %column = urem i64 %thread, %columns
            %first.group = mul i64 %block, {groups}
            br label %each.group
        each.group:
            %turn = phi i64 [0, %run], [%next, %each.group]
            %group = add i64 %first.group, %turn
            %row = mul i64 %group, %all.columns
            %element = add i64 %row, %column
            %start = mul i64 %element, {warp}
            {each_group}
            %next = add i64 %turn, 1
            %more = icmp ult i64 %next, {groups}
            br i1 %more, label %each.group, label %whole.block
        whole.block:
            {whole_block}
        """.format(
            groups=GROUPS,
            warp=WARP,
            pointer=GLOBAL,
            each_group="\n".join(each_group.lines),
            whole_block="\n".join(whole_block.lines),
        ),
    )
