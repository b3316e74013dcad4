"""The pace of calls, on a modelled clock."""

import pytest

from bandax.engine.tiles import Pace

TRIALS = 1024


def call_times(waiting, seconds_a_round, rounds_left, opening_rounds):
    pace, times = Pace(opening_rounds * TRIALS), []
    allowed = pace.opening
    while rounds_left:
        rounds = min(max(1, int(allowed / TRIALS)), rounds_left)
        times.append(waiting + rounds * seconds_a_round)
        allowed = pace.after(rounds, TRIALS, times[-1], allowed, opening=len(times) == 1)
        rounds_left -= rounds
    return times


@pytest.mark.parametrize("opening_rounds", [1, 20, 10_000])
def test_calls_settle_at_their_intended_length(opening_rounds):
    settled = call_times(0, 1e-5, 100_000, opening_rounds)[8:-1]
    assert 0.024 < min(settled) <= max(settled) < 0.026


@pytest.mark.parametrize("waiting", [0.026, 0.1])
def test_a_long_wait_for_each_call_does_not_shrink_calls_to_one_round(waiting):
    times = call_times(waiting, 2e-7, 100_000, 20)
    assert len(times) < 60
    assert max(times) < 0.3


def test_slow_rounds_run_one_at_a_time():
    assert call_times(0, 0.4, 10, 1) == [0.4] * 10
