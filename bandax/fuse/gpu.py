"""The NVIDIA target: a lane is a thread, which runs scalar code, and a group is a warp."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from bandax.fuse import cuda, machine
from bandax.fuse.cuda import Gpu, GpuArray, Stream
from bandax.fuse.kernel import Kernel
from bandax.fuse.memory import SELECTABLE_ELEMENTS
from bandax.fuse.program import Block, Unsupported
from bandax.fuse.target import Target

WARP = 32
GLOBAL = "ptr addrspace(1)"
# Registers are plentiful and memory is far, but only a loop that is written out can index registers for free.
GPU_TARGET = Target(
    lanes=1, group=WARP, pointer=GLOBAL, resident_elements=SELECTABLE_ELEMENTS, unrolled_instructions=8000
)
# The T4's. The driver compiles its PTX for any later GPU.
OLDEST_CAPABILITY = (7, 5)
MOST_POINTERS = 500  # a kernel's parameters may take 4 KB


class GpuFunction:
    """LLVM text that each of many threads runs, given its number `%thread` and the named pointers."""

    def __init__(self, pointers: Sequence[str], body: str, definitions: str = "") -> None:
        if len(pointers) > MOST_POINTERS:
            raise Unsupported(f"more than {MOST_POINTERS} separate arrays for a GPU")
        self._pointers = len(pointers)
        parameters = "".join(f", {GLOBAL} noalias align 16 {pointer}" for pointer in pointers)
        # Without the second, the assembler spills registers to fit more threads in.
        attributes = f'"nvvm.maxntid"="{cuda.BLOCK_THREADS}" "nvvm.minctasm"="1"'
        self.source = f"""
            {definitions}
            define ptx_kernel void @kernel(i64 %threads{parameters}) {attributes} {{
                %block.number = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
                %block.place = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
                %wide.number = zext i32 %block.number to i64
                %wide.place = zext i32 %block.place to i64
                %block.first = mul i64 %wide.number, {cuda.BLOCK_THREADS}
                %thread = add i64 %block.first, %wide.place
                %wanted = icmp slt i64 %thread, %threads
                br i1 %wanted, label %run, label %done
            done:
                ret void
            run:
                {body}
                ret void
            }}
        """

    @functools.cached_property
    def ptx(self) -> str:
        with machine.LOCK:
            nvidia = _target_machine()
            return nvidia.emit_assembly(machine.optimised(self.source, nvidia))

    @functools.cached_property
    def _loaded(self) -> Any:
        return cuda.load(self.ptx)

    def compile(self, gpus: Iterable[Gpu]) -> None:
        """A launch of no threads makes the driver compile it now, and not during a call that is timed."""
        for gpu in gpus:
            with Stream(gpu) as stream:
                stream.launch(self._loaded, 0, [0] * self._pointers)
                stream.wait()

    def launch(self, threads: int, arrays: Sequence[GpuArray]) -> None:
        stream = arrays[0].stream
        assert len(arrays) == self._pointers
        assert all(array.stream is stream for array in arrays)
        stream.launch(self._loaded, threads, [array.address for array in arrays])


@functools.cache
def _target_machine() -> Any:
    """LLVM's defaults are IEEE 754's: it contracts no multiply and add, and keeps subnormals."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("nvptx64-nvidia-cuda")
    # The driver optimises PTX in its turn, and LLVM's own passes take seconds over the random generator.
    return target.create_target_machine("sm_{}{}".format(*OLDEST_CAPABILITY), opt=0)


class GpuKernel(Kernel):
    """Works on the arrays of one stream, and returns when the GPU has finished."""

    def __init__(self, program: Block, shared: int, gpus: Sequence[Gpu], *, in_place: bool = False) -> None:
        super().__init__(program, shared, GPU_TARGET, in_place)
        self._not_compiled_for = list(gpus)
        self.code = GpuFunction(
            [*(f"%array{i}" for i in range(len(self.function.arguments))), "%all.scratch"],
            f"""%group = udiv i64 %thread, {WARP}
                %lane = urem i64 %thread, {WARP}
                %scratch = getelementptr [{self.scratch_bytes} x i8], {GLOBAL} %all.scratch, i64 %group
                {self._call()}""",
            self.function.text("alwaysinline"),
        )

    def compile(self) -> None:
        self.code.compile(self._not_compiled_for)
        self._not_compiled_for = []

    def __call__(self, shared: Sequence[Any], per_lane: Sequence[GpuArray]) -> list[GpuArray]:
        stream, groups = per_lane[0].stream, len(per_lane[0])
        if self not in stream.kept:
            stream.kept[self] = list(map(stream.put, self.tables))
        inputs = [*stream.kept[self], *map(stream.put, shared), *per_lane]
        outputs = self._outputs(inputs, groups, stream.empty)
        scratch = stream.empty((groups, self.scratch_bytes), np.uint8)
        self.code.launch(groups * WARP, [*inputs, *outputs, scratch])
        stream.wait()
        return outputs or list(per_lane)
