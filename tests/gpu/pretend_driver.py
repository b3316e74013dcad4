"""A stand-in for NVIDIA's driver, under the real `cuda-core`, so that the launch code runs without a GPU.

It has two GPUs, runs the PTX that it is given, and is as awkward as the driver's manual allows: work
waits until something waits for it, host memory is read as late as possible, new memory holds rubbish,
and an access outside the GPU's live allocations is a fault. It says nothing of a real GPU's speed.
"""

import ctypes
import functools
import itertools
import re
import threading
import traceback
from ctypes import POINTER, c_char_p, c_int, c_uint, c_uint64

import numpy as np

from tests.gpu import ptx_in_c

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_CONTEXT = 1, 2, 100, 201
INVALID_PTX, ILLEGAL_ADDRESS, UNSUPPORTED = 218, 700, 801
GPUS = 2
CAPABILITY_ATTRIBUTES, POOLS_SUPPORTED = (75, 76), 115
# These are called from C++ destructors, when Python may be gone.
RELEASES = ("cuDevicePrimaryCtxRelease", "cuLibraryUnload", "cuStreamDestroy", "cuEventDestroy")
LIBRARY = """
void *(*find)(const char *);
int released(void) { return 0; }
int cuInit(unsigned flags) { return ((int (*)(unsigned))find("cuInit"))(flags); }
int cuDeviceGetCount(int *count) { return ((int (*)(int *))find("cuDeviceGetCount"))(count); }
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    *function = find(name);
    if (status) *status = 0;
    return 0;
}
"""
# A buffer may be freed while an exception unwinds, and Python code must not start with one pending.
GUARD = """
int PyGILState_Ensure(void);
void PyGILState_Release(int), PyErr_Fetch(void **, void **, void **), PyErr_Restore(void *, void *, void *);
"""
GUARDED = """
int (*python_NAME)(long, long, long, long);
int guarded_NAME(long a, long b, long c, long d) {
    void *type, *value, *traceback;
    int gil = PyGILState_Ensure();
    PyErr_Fetch(&type, &value, &traceback);
    int status = python_NAME(a, b, c, d);
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(gil);
    return status;
}
"""
Handle = Size = c_uint64
HandleOut, IntOut = POINTER(Handle), POINTER(c_int)


class LaunchConfig(ctypes.Structure):
    _fields_ = (("grid", c_uint * 3), ("block", c_uint * 3), ("shared_bytes", c_uint), ("stream", Handle))


class Refused(Exception):
    """With the driver's error code."""


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


@functools.cache
def install():
    return Driver()


@functools.cache
def _runnable(ptx):
    return ptx_in_c.build(ptx_in_c.translate(ptx)).launch


class Driver:
    """Each `cu` method has the name, and by its annotations the arguments, of one of the driver's."""

    def __init__(self):
        self._lock, self._thread = threading.RLock(), threading.local()
        self._handles = itertools.count(4096, 16)
        self._streams, self._events, self._kernels, self._memory = {}, {}, {}, {}
        guards = "".join(GUARDED.replace("NAME", name) for name in dir(self) if name.startswith("cu"))
        self._library = ptx_in_c.build(LIBRARY + GUARD + guards, "-Wl,-soname,libcuda.so.1")
        self._find = ctypes.CFUNCTYPE(Handle, c_char_p)(lambda name: self._function(name.decode())[1])
        self._function = functools.cache(self._function)
        Handle.in_dll(self._library, "find").value = _address(self._find)
        self.reset(present=False)

    def reset(self, *, present):
        self.present, self.capability, self.capacity = present, (7, 5), 15 * 2**30
        self.alter = lambda gpu, ptx: ptx  # for a test to make a GPU miscalculate, or raise `Refused`
        self.crashed = False  # after an illegal access, the driver refuses all further work
        self.launches, self.peak_bytes, self.bytes_to_host = [0] * GPUS, 0, 0

    def bytes_in_use(self, gpu=None):
        return sum(len(block) for owner, block in list(self._memory.values()) if gpu in (None, owner))

    def _function(self, name):
        method = getattr(self, name, None)

        def call(*arguments):
            with self._lock:
                try:
                    if method is None:
                        raise NotImplementedError(name)
                    method(*arguments)
                    return 0
                except Refused as refusal:
                    self.crashed |= refusal.args[0] == ILLEGAL_ADDRESS
                    return refusal.args[0]
                except Exception:
                    traceback.print_exc()
                    return UNSUPPORTED

        types = method.__annotations__.values() if method else ()
        function = self._library.released if name in RELEASES else ctypes.CFUNCTYPE(c_int, *types)(call)
        if method is None:
            return function, _address(function)
        assert len(types) <= 4
        Handle.in_dll(self._library, f"python_{name}").value = _address(function)
        return function, _address(self._library[f"guarded_{name}"])

    # Devices and contexts. The context of GPU i, and its memory pool, have the handle i + 1.

    def _current_gpu(self):
        if not getattr(self._thread, "context", 0):
            raise Refused(INVALID_CONTEXT)
        if self.crashed:
            raise Refused(ILLEGAL_ADDRESS)
        return self._thread.context - 1

    def cuInit(self, flags: c_uint):
        if not self.present:
            raise Refused(NO_DEVICE)

    def cuDriverGetVersion(self, version: IntOut):
        version[0] = 13000

    def cuGetErrorName(self, error: c_int, text: POINTER(c_char_p)):
        text[0] = b"a pretended error"

    cuGetErrorString = cuGetErrorName

    def cuDeviceGetCount(self, count: IntOut):
        count[0] = GPUS

    def cuDeviceGet(self, device: IntOut, number: c_int):
        device[0] = number

    def cuDeviceGetName(self, name: Handle, length: c_int, gpu: c_int):
        ctypes.memmove(name, b"Pretend T4\0", 11)

    def cuDeviceGetAttribute(self, value: IntOut, attribute: c_int, gpu: c_int):
        known = dict(zip(CAPABILITY_ATTRIBUTES, self.capability, strict=True)) | {POOLS_SUPPORTED: 1}
        value[0] = known[attribute]

    def cuDevicePrimaryCtxRetain(self, context: HandleOut, gpu: c_int):
        context[0] = gpu + 1

    cuDeviceGetMemPool = cuDevicePrimaryCtxRetain

    def cuCtxSetCurrent(self, context: Handle):
        self._thread.context = context

    def cuCtxGetCurrent(self, context: HandleOut):
        context[0] = getattr(self._thread, "context", 0)

    def cuCtxGetDevice(self, gpu: IntOut):
        gpu[0] = self._current_gpu()

    def cuCtxGetStreamPriorityRange(self, least: IntOut, greatest: IntOut):
        least[0], greatest[0] = 0, -5

    # Streams and events.

    def cuStreamCreateWithPriority(self, stream: HandleOut, flags: c_uint, priority: c_int):
        stream[0] = next(self._handles)
        self._streams[stream[0]] = self._current_gpu(), []

    def cuStreamGetCtx(self, stream: Handle, context: HandleOut):
        context[0] = self._streams[stream][0] + 1

    def cuStreamIsCapturing(self, stream: Handle, status: IntOut):
        status[0] = 0

    def cuThreadExchangeStreamCaptureMode(self, mode: IntOut):
        mode[0], self._thread.capture = getattr(self._thread, "capture", 0), mode[0]

    def cuEventCreate(self, event: HandleOut, flags: c_uint):
        assert flags & 1, "a thread that waits for this event would spin"
        event[0] = next(self._handles)

    def cuEventRecord(self, event: Handle, stream: Handle):
        self._events[event] = stream

    def cuEventSynchronize(self, event: Handle):
        self._drain(self._events[event])

    def _queue(self, stream, work):
        gpu, waiting = self._streams[stream]
        if gpu != self._current_gpu():
            raise Refused(INVALID_CONTEXT)
        waiting.append(functools.partial(work, gpu))

    def _drain(self, stream):
        while waiting := self._streams[stream][1]:
            waiting.pop(0)()

    # Memory.

    def cuMemGetInfo(self, free: HandleOut, total: HandleOut):
        free[0], total[0] = self.capacity - self.bytes_in_use(self._current_gpu()), self.capacity

    def cuMemPoolGetAttribute(self, pool: Handle, attribute: c_int, value: HandleOut):
        value[0] = 2**64 - 1

    def cuMemAllocFromPoolAsync(self, address: HandleOut, size: Size, pool: Handle, stream: Handle):
        assert self._streams[stream][0] == pool - 1
        if (used := self.bytes_in_use(pool - 1) + size) > self.capacity:
            raise Refused(OUT_OF_MEMORY)
        block = np.full(size + 256, 0xA5, np.uint8)
        block = block[-block.ctypes.data % 256 :][:size]
        self.peak_bytes, address[0] = max(self.peak_bytes, used), block.ctypes.data
        self._memory[address[0]] = pool - 1, block

    def cuMemFreeAsync(self, address: Handle, stream: Handle):
        if waiting := self._streams[stream][1]:
            waiting.append(lambda: self._memory.pop(address))
        else:
            del self._memory[address]

    def _spans(self, gpu):
        blocks = list(self._memory.items())
        return [(start, start + len(block)) for start, (owner, block) in blocks if owner == gpu]

    def cuMemcpyAsync(self, to: Handle, source: Handle, size: Size, stream: Handle):
        def copy(gpu):
            on_gpu = [any(a <= x and x + size <= b for a, b in self._spans(gpu)) for x in (to, source)]
            if sum(on_gpu) != 1:
                raise Refused(INVALID_VALUE)
            self.bytes_to_host += size * on_gpu[1]
            ctypes.memmove(to, source, size)

        self._queue(stream, copy)

    # Kernels.

    def cuLibraryLoadData(self, library: HandleOut, ptx: c_char_p):
        library[0] = next(self._handles)
        self._kernels[library[0]] = ptx.decode()

    def cuLibraryGetKernel(self, kernel: HandleOut, library: Handle, name: c_char_p):
        assert f".entry {name.decode()}(" in self._kernels[library]
        kernel[0] = library

    def cuLaunchKernelEx(self, config: POINTER(LaunchConfig), kernel: Handle, parameters: POINTER(HandleOut)):
        ptx, (grid, *more_grid), (block, *more_block) = self._kernels[kernel], config[0].grid, config[0].block
        assert (grid > 0, more_grid, more_block) == (True, [1, 1], [1, 1])
        assert block <= int(re.search(r"\.maxntid (\d+)", ptx)[1])
        values = [Handle(parameters[i][0]) for i in range(ptx.count(".param .u64"))]

        def run(gpu):
            self.launches[gpu] += 1
            own = [span for span in self._spans(gpu) if span[0] in {value.value for value in values}]
            spans = (Handle * (2 * len(own) + 1))(*itertools.chain(*own))
            pointers = (HandleOut * len(values))(*map(ctypes.pointer, values))
            if _runnable(self.alter(gpu, ptx))(grid, block, pointers, spans):
                raise Refused(ILLEGAL_ADDRESS)

        self._queue(config[0].stream, run)
