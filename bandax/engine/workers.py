"""Shares jobs' tiles among threads, and gathers each job's record in trial order."""

import collections
import concurrent.futures
import itertools
import math
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence

import numpy as np

from bandax.core.measures import Final
from bandax.engine.job import QUANTILES, Estimate, Job, Record
from bandax.engine.moments import MomentTree
from bandax.engine.tiles import Pace, Tile, TileRecord

TILE_TRIALS = 1024
TILE_BYTES = 4 * 2**20
TILES_IN_FLIGHT = 3  # for each thread


def thread_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tile_size(job: Job, jobs: int) -> int:
    """A power of two: large enough to hide Python, and small enough to keep every thread busy."""
    fair_share = job.trials * jobs // (2 * thread_count())
    wanted = min(TILE_TRIALS, TILE_BYTES // job.simulator.trial_bytes, fair_share)
    return max(job.simulator.lanes, 1 << wanted.bit_length() >> 1)


def working_bytes(job: Job, jobs: int) -> tuple[int, int]:
    """Roughly the most memory that running the job takes, beside its record: for state, and for curves."""
    size = tile_size(job, jobs)
    tiles = -(-job.trials // size)
    running = (4 * size * job.simulator.trial_bytes + job.simulator.scratch_bytes) * min(
        thread_count(), tiles * jobs
    )
    waiting = min(TILES_IN_FLIGHT * thread_count(), tiles * jobs) + tiles.bit_length() + 2
    return running, len(job.checkpoints) * (waiting * 16 * job.simulator.width + 12 * job.quantile_trials)


def run_jobs(jobs: Sequence[Job], report: Callable[[int], None]) -> Generator[Record, None, None]:
    """Each job's record, in order. `report` hears, now and then, how many trial-rounds are done."""
    # glibc hands freed memory back to the system, and the next tile faults it in again, which can take a
    # quarter of a run. Once it has seen a large block freed, it keeps that much.
    np.empty(4 * TILE_BYTES, np.uint8)
    threads, cancelled = thread_count(), threading.Event()
    tiles = (tile for job in jobs for tile in _tiles(job, tile_size(job, len(jobs))))
    running: collections.deque[tuple[Tile, concurrent.futures.Future]] = collections.deque()
    finished = 0
    with concurrent.futures.ThreadPoolExecutor(threads, "bandax") as pool:
        try:
            while True:
                for tile in itertools.islice(tiles, TILES_IN_FLIGHT * threads - len(running)):
                    running.append((tile, pool.submit(tile.run, cancelled)))
                if not running:
                    return
                if concurrent.futures.wait([running[0][1]], timeout=0.1).done:
                    tile, future = running.popleft()
                    finished += tile.trials * tile.rounds_done
                    if tile.first == 0:
                        gatherer = _Gatherer(tile.job)
                    gatherer.add(tile.first, future.result())
                    if tile.first + tile.trials == tile.job.trials:
                        yield gatherer.record()
                report(finished + sum(tile.trials * tile.rounds_done for tile, _ in running))
        finally:
            cancelled.set()
            pool.shutdown(wait=False, cancel_futures=True)


def _tiles(job: Job, size: int) -> Iterator[Tile]:
    pace = Pace(job)
    return (Tile(job, first, min(size, job.trials - first), pace) for first in range(0, job.trials, size))


class _Gatherer:
    def __init__(self, job: Job) -> None:
        self.job, shapes = job, job.simulator.shapes
        self.curves = MomentTree()
        self.finals = {name: MomentTree() for name, m in job.measures.items() if isinstance(m, Final)}
        kept = [name for name, measure in job.measures.items() if measure.trial_variable(name)]
        self.per_trial = {name: np.empty((job.trials, *shapes[name])) for name in kept}
        self.primary = np.empty((len(job.checkpoints), job.quantile_trials), np.float32)

    def add(self, first: int, tile: TileRecord) -> None:
        self.curves.add(tile.curves)
        for name, moments in tile.finals.items():
            self.finals[name].add(moments)
        for name, values in tile.per_trial.items():
            self.per_trial[name][first : first + len(values)] = values
        self.primary[:, first : first + len(tile.primary)] = tile.primary.T

    def record(self) -> Record:
        job, shapes, curves = self.job, self.job.simulator.shapes, self.curves.total()
        lengths = np.diff(job.checkpoints, prepend=0)
        estimates, curve = {}, (curves.mean, curves.standard_error())
        for name, column in job.columns.items():
            divisor = lengths[:, None] if job.measures[name].per_step else 1
            estimates[name] = Estimate(*((x[:, column] / divisor).reshape(-1, *shapes[name]) for x in curve))
        for name, tree in self.finals.items():
            final = tree.total()
            estimates[name] = Estimate(
                final.mean.reshape(shapes[name]), final.standard_error().reshape(shapes[name])
            )
        quantiles = None
        if job.quantile_trials:
            quantiles = _quantiles(self.primary) / (lengths if job.measures[job.primary].per_step else 1)
        return Record(estimates, self.per_trial, quantiles)


def _quantiles(curves: np.ndarray) -> np.ndarray:
    """As `np.quantile` along each row. Sorting is vectorised, and many times faster than its selection."""
    curves.sort(axis=1)
    rows = []
    for place in np.multiply(QUANTILES, curves.shape[1] - 1):
        low, high = (curves[:, i].astype(np.float64) for i in (math.floor(place), math.ceil(place)))
        rows.append(low + (high - low) * (place % 1))
    return np.array(rows)
