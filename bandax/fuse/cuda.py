"""Every call to NVIDIA's driver: finding GPUs, memory on them, and launches.

`cuda.core` is an optional extra and slow to import, so it is imported where it is used. All work on
an array is queued on the stream that allocated it, and its memory is freed in that stream's order
when the array is dropped. So nothing can be read before it is written, or freed while it is in use.
"""

import contextlib
import ctypes
import math
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

BLOCK_THREADS = 64  # the fewest that can fill a multiprocessor, so that a few trials spread over many


class GpuError(RuntimeError):
    """A GPU, or its driver, has failed. Nothing that it computed is used."""


@contextlib.contextmanager
def _driver_calls(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries raise many kinds, with no base in common
        raise GpuError(f"{what} failed: {str(error).rstrip('.')}") from error


def driver_sees_a_gpu() -> bool:
    """Needs no package, so it can tell that the extra is worth installing."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


@dataclass(frozen=True)
class Gpu:
    number: int
    name: str
    capability: tuple[int, int]

    def __str__(self) -> str:
        return f"GPU {self.number} ({self.name})"

    @staticmethod
    def find_all() -> list["Gpu"]:
        """Raises `ImportError` without the extra."""
        from cuda.core import Device

        with _driver_calls("listing the GPUs"):
            return [Gpu(d.device_id, d.name, tuple(d.compute_capability)) for d in Device.get_all_devices()]

    def memory(self) -> tuple[int, int]:
        """The bytes that are free, and the bytes in all."""
        from cuda.bindings import driver

        with Stream(self), _driver_calls(f"asking for the memory of {self}"):
            status, free, total = driver.cuMemGetInfo()
            if status:
                raise RuntimeError(status.name)
            return free, total


class Stream:
    """A queue of work on one GPU, for the thread that enters it."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.kept: dict[Hashable, Any] = {}  # whatever should stay on the GPU for as long as the stream lasts

    def __enter__(self) -> "Stream":
        from cuda.bindings import driver
        from cuda.core import Device, EventOptions

        with _driver_calls(f"opening {self.gpu}"), contextlib.ExitStack() as on_failure:
            _, self._callers_context = driver.cuCtxGetCurrent()
            on_failure.push(self)
            self._device = Device(self.gpu.number)
            self._device.set_current()  # the primary context, which JAX shares
            self._stream = self._device.create_stream()
            # By default a waiting thread spins, and there are more streams than a notebook has cores.
            self._event = self._device.create_event(EventOptions(blocking_sync=True))
            on_failure.pop_all()
        return self

    def __exit__(self, *_: Any) -> None:
        from cuda.bindings import driver

        self.kept.clear()
        driver.cuCtxSetCurrent(self._callers_context)

    def wait(self) -> None:
        """Until all that is queued has run. A kernel's fault is raised here."""
        with _driver_calls(f"running on {self.gpu}"):
            self._stream.record(self._event).sync()

    def empty(self, shape: Sequence[int], dtype: Any) -> "GpuArray":
        size = math.prod(shape) * np.dtype(dtype).itemsize
        with _driver_calls(f"allocating {size:,} bytes on {self.gpu}"):
            buffer = self._device.allocate(max(size, 1), stream=self._stream)
        return GpuArray(self, buffer, tuple(shape), np.dtype(dtype))

    def put(self, array: Any) -> "GpuArray":
        if isinstance(array, GpuArray):
            return array
        placed = self.empty(array.shape, array.dtype)
        placed.source = np.ascontiguousarray(array)
        self._copy(placed.address, placed.source.ctypes.data, array.nbytes)
        return placed

    def get(self, address: int, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        array = np.empty(shape, dtype)
        self.wait()  # or else the copy waits, and spins
        self._copy(array.ctypes.data, address, array.nbytes)
        self.wait()
        return array

    def _copy(self, to: int, source: int, size: int) -> None:
        """Host and GPU share one address space, so the driver can tell the direction."""
        from cuda.core import Buffer

        if size:
            with _driver_calls(f"copying to or from {self.gpu}"):
                Buffer.from_handle(to, size).copy_from(Buffer.from_handle(source, size), stream=self._stream)

    def launch(self, kernel: Any, threads: int, addresses: Sequence[int]) -> None:
        """Queue a kernel whose parameters are the number of threads, 64 bits wide, and then pointers."""
        from cuda.core import LaunchConfig, launch

        with _driver_calls(f"launching on {self.gpu}"):
            config = LaunchConfig(grid=max(1, -(-threads // BLOCK_THREADS)), block=BLOCK_THREADS)
            launch(self._stream, config, kernel, np.int64(threads), *map(np.uint64, addresses))


def load(ptx: str) -> Any:
    """The PTX's entry `kernel`. The driver compiles it for each GPU by its first launch there."""
    from cuda.core import ObjectCode

    with _driver_calls("loading a GPU kernel"):
        return ObjectCode.from_ptx(ptx.encode()).get_kernel("kernel")


@dataclass(eq=False)
class GpuArray:
    stream: Stream
    buffer: Any
    shape: tuple[int, ...]
    dtype: np.dtype
    source: Any = None  # what it was copied from, which the driver may read at any time until the next wait

    @property
    def address(self) -> int:
        return int(self.buffer.handle)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        """A copy on the host of consecutive rows."""
        wanted, row = range(len(self))[rows], self.shape[1:]
        assert wanted.step == 1
        start = self.address + wanted.start * math.prod(row) * self.dtype.itemsize
        return self.stream.get(start, (len(wanted), *row), self.dtype)
