"""The CPU target: a lane is one slot of a SIMD register, and a kernel runs group after group of lanes."""

import ctypes
import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from bandax.fuse.lowering import Function
from bandax.fuse.memory import element_bytes
from bandax.fuse.program import Block

CACHE_LINE = 64
_ENTRY_POINT = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
_llvm_lock = threading.Lock()


@functools.cache
def _host_features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_features()


def choose_lanes(state_bytes: int) -> int:
    """One register's worth of lanes waits on its own results, so several run at once if they fit in cache."""
    features = _host_features()
    register = 16 if features.get("avx512f") else 8 if features.get("avx2") else 4
    return register * (4 if state_bytes <= 2**10 else 2 if state_bytes <= 2**18 else 1)


def aligned_empty(shape: Sequence[int], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class CpuKernel:
    """A compiled program. Its first `shared` parameters are the same in every lane.

    The other parameters, and the results, have the layout (groups, *shape, lanes). A call releases
    the GIL, and calls from several threads at once are safe. Results do not depend on `lanes`.
    """

    def __init__(self, program: Block, shared: int, lanes: int, *, in_place: bool = False) -> None:
        for i, var in enumerate(program.parameters):
            var.per_lane = i >= shared
        self.lanes = lanes
        function = Function(program, self.lanes, in_place)
        self.scratch_bytes = function.memory.scratch_bytes
        self._arguments = function.arguments
        self._tables: list[Any] = [var.constant for var in function.tables]
        self._results = [] if in_place else program.results
        self.source = _module(function, self.lanes)
        self._entry: Any = None

    def compile(self) -> None:
        """Make the machine code, which is the slow part. Until then the kernel only knows its needs."""
        if self._entry is None:
            with _llvm_lock:
                if self._entry is None:  # another thread may have been first, and be running its code
                    self._engine = _machine_code(self.source)
                    self._entry = _ENTRY_POINT(self._engine.get_function_address("kernel"))

    def __call__(self, shared: Sequence[np.ndarray], per_lane: Sequence[np.ndarray]) -> list[np.ndarray]:
        self.compile()
        groups = len(per_lane[0])
        results = [aligned_empty((groups, *var.shape, self.lanes), var.dtype) for var in self._results]
        arrays = [*self._tables, *shared, *per_lane, *results]
        for array, var in zip(arrays, self._arguments, strict=True):  # machine code would trust them blindly
            shape = (groups, *var.shape, self.lanes) if var.per_lane else var.shape
            if (
                array.shape != shape
                or array.dtype.char != np.dtype(var.dtype).char
                or not array.flags.c_contiguous
            ):
                raise TypeError(f"expected contiguous {var.dtype}{shape}, got {array.dtype}{array.shape}")
        pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        scratch = aligned_empty((self.scratch_bytes,), np.uint8)
        self._entry(pointers, groups, scratch.ctypes.data)
        return results or list(per_lane)


def _module(function: Function, lanes: int) -> str:
    pointers = []
    for i, var in enumerate(function.arguments):
        stride = var.size * lanes * element_bytes(var.kind) if var.per_lane else 0
        pointers.append(f"""
            %slot{i} = getelementptr ptr, ptr %arguments, i64 {i}
            %first{i} = load ptr, ptr %slot{i}
            %offset{i} = mul i64 %group, {stride}
            %pointer{i} = getelementptr i8, ptr %first{i}, i64 %offset{i}""")
    enter, leave = _X86_ROUNDING if llvm.get_process_triple().startswith("x86_64") else ("", "")
    declarations = "\n".join(function.b.declarations.values())
    return f"""
        {declarations}
        {function.text("one_group")}
        define void @kernel(ptr %arguments, i64 %groups, ptr %scratch) {{
        entry:
            {enter}
            br label %test
        test:
            %group = phi i64 [0, %entry], [%next, %run]
            %more = icmp slt i64 %group, %groups
            br i1 %more, label %run, label %done
        run:
            {"".join(pointers)}
            call void @one_group({"".join(f"ptr %pointer{i}, " for i in range(len(pointers)))}ptr %scratch)
            %next = add i64 %group, 1
            br label %test
        done:
            {leave}
            ret void
        }}
        attributes #0 = {{ noinline nounwind "prefer-vector-width"="512" "probe-stack"="inline-asm" }}
    """


# Some libraries set the whole process to flush subnormals to zero when they load. Kernels compute
# in IEEE 754's default mode whatever the caller's is.
_X86_ROUNDING = (
    """%callers = alloca i32
       %standard = alloca i32
       store i32 8064, ptr %standard
       call void @llvm.x86.sse.stmxcsr(ptr %callers)
       call void @llvm.x86.sse.ldmxcsr(ptr %standard)""",
    "call void @llvm.x86.sse.ldmxcsr(ptr %callers)",
)


# The code is vectorised and unrolled already, so it needs only tidying. LLVM's standard pipeline is
# slower, and its search for checksum loops takes exponential time on a long formula.
_PASSES = ("sroa", "instruction_combine", "simplify_cfg", "new_gvn", "instruction_combine", "aggressive_dce")


def _machine_code(source: str) -> Any:
    features = _host_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(llvm.get_host_cpu_name(), features, opt=2, jit=True)
    module = llvm.parse_assembly(source, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
