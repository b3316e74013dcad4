"""Which engine runs on which device: what is present, what can be trusted, and what was asked for."""

import functools
import warnings
from typing import Literal, NamedTuple

import jax

from bandax.core.errors import InputError
from bandax.engine.backends import Backend, FusedCpu, FusedGpu, Xla, thread_count
from bandax.fuse.cuda import Gpu, GpuError, driver_sees_a_gpu
from bandax.fuse.gpu import OLDEST_CAPABILITY
from bandax.study.gpu_check import compare_with_cpu

Engine = Literal["auto", "fused", "xla"]
Device = Literal["auto", "cpu", "gpu", "tpu"]

FUSED_CPU = FusedCpu()
INSTALL = 'install bandax with its cuda extra, as in pip install ".[cuda]"'


class Choice(NamedTuple):
    backends: tuple[Backend, ...]  # an agent runs on the first that can compile it
    engine_reason: str  # for the first
    device_reason: str


class Survey(NamedTuple):
    backend: FusedGpu | None
    finding: str
    failed: bool = False  # a GPU was tried, and cannot be trusted
    dead: bool = False  # and answers no more, so JAX, which shares its context, cannot use it either


@functools.cache
def survey_gpus() -> Survey:
    """Once in a process, find the GPUs that the fused engine can use, and test each."""
    if not driver_sees_a_gpu():
        return Survey(None, "no NVIDIA GPU was found")
    try:
        gpus = Gpu.find_all()
    except ImportError as error:
        return Survey(None, f"an NVIDIA GPU is present, but to fuse on it, {INSTALL} ({error})")
    except GpuError as error:
        return _warned(Survey(None, str(error), failed=True))
    faults = {gpu: _fault_of(gpu) for gpu in gpus if gpu.capability >= OLDEST_CAPABILITY}
    dead = [gpu for gpu in faults if not _answers(gpu)]  # one's crash can take the others with it
    good, findings = [], []
    for gpu in gpus:
        if gpu not in faults:
            findings.append(f"{gpu} is older than the T4, the oldest that the fused engine runs on")
        elif faults[gpu] or gpu in dead:
            findings.append(f"{gpu} failed its check: {faults[gpu] or 'it no longer answers'}")
        else:
            good.append(gpu)
            findings.append(f"{gpu} gave the CPU's results, bit for bit")
    backend = FusedGpu(good) if good else None
    return _warned(Survey(backend, "; ".join(findings), len(good) < len(faults), bool(dead)))


def _fault_of(gpu: Gpu) -> str | None:
    try:
        return compare_with_cpu(FusedGpu([gpu]), FUSED_CPU)
    except GpuError as error:
        return str(error)


def _answers(gpu: Gpu) -> bool:
    try:
        gpu.memory()
    except GpuError:
        return False
    return True


def _warned(survey: Survey) -> Survey:
    if survey.failed:
        warnings.warn(f"The fused engine leaves out a GPU: {survey.finding}.", RuntimeWarning, stacklevel=2)
    return survey


@functools.cache
def _xla_on(platform: str) -> Xla | None:
    try:
        return Xla(jax.local_devices(backend=platform))
    except RuntimeError:  # which is how JAX says that it has no such backend
        return None


def choose(engine: Engine, device: Device) -> Choice:
    xla = None if engine == "fused" else _xla_on(jax.default_backend() if device == "auto" else device)
    fused: list[Backend] = [FUSED_CPU] if engine != "xla" and device in ("auto", "cpu") else []
    finding = ""
    if engine != "xla" and device in ("auto", "gpu"):
        gpu, finding, failed, dead = survey_gpus()
        if dead and xla and xla.device == "gpu":
            xla = _xla_on("cpu") if device == "auto" else None
        if gpu:
            fused.insert(0, gpu)
        elif failed and xla and xla.device == "gpu":
            fused = []
    if not fused and not xla:
        raise InputError(f"device is {device!r}, but {_why_absent(engine, device, finding)}.")
    engine_reason = f"engine={engine!r} was asked for"
    if engine == "auto":
        engine_reason = "every operation fuses" if fused else finding or _NO_FUSED_TPU
    device_reason = (
        finding or "it is JAX's default" if device == "auto" else f"device={device!r} was asked for"
    )
    return Choice((*fused, xla) if xla else tuple(fused), engine_reason, device_reason)


_NO_FUSED_TPU = "the fused engine does not run on a TPU"


def _why_absent(engine: Engine, device: Device, finding: str) -> str:
    if engine == "fused":
        return finding or _NO_FUSED_TPU
    if device == "gpu" and not finding:
        return f"JAX has no GPU. If there is one, {INSTALL}"
    return f"{finding}, and JAX has no GPU that works" if finding else f"JAX has no {device.upper()}"


def report() -> list[str]:
    """What `bandax devices` prints."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the same is said below
        choice = choose("auto", "auto")
    first, last = choice.backends[0], choice.backends[-1]
    seen = ", ".join(device.device_kind for device in jax.local_devices())
    return [
        f"CPU:         {thread_count()} threads",
        f"NVIDIA GPUs: {survey_gpus().finding}",
        f"JAX:         {jax.default_backend()} ({seen})",
        "",
        f"Agents that fuse will run on the {first.engine} engine, on: {first.hardware}",
        f"Other agents will run on the {last.engine} engine, on: {last.hardware}",
    ]
