import time

import pytest

from splitlab.core.utils.cpu_timer import measure_cpu_time

WINDOWS_TICK = 0.015625


class FakeClock:
    """Simulated CPU and wall clocks. Reading the CPU clock takes a microsecond."""

    def __init__(self, tick, monkeypatch):
        self.tick, self.cpu_seconds, self.wait_seconds = tick, 0.0, 0.0
        monkeypatch.setattr(time, "thread_time", self.get_thread_time)
        monkeypatch.setattr(time, "perf_counter", lambda: self.cpu_seconds + self.wait_seconds)

    def get_thread_time(self):
        self.cpu_seconds += 1e-6
        return self.cpu_seconds // self.tick * self.tick

    def advance_time(self, cpu_seconds, wait_seconds=0.0):
        self.cpu_seconds += cpu_seconds
        self.wait_seconds += wait_seconds


@pytest.mark.parametrize("tick", [1e-9, WINDOWS_TICK])
@pytest.mark.parametrize("seconds", [0.0003, 0.0087, 0.01, 0.02, 1.5])
def test_measurement_is_accurate_at_any_tick_offset(tick, seconds, monkeypatch):
    clock = FakeClock(tick, monkeypatch)
    measurements = [measure_cpu_time(clock.advance_time, seconds) for _ in range(20)]
    assert measurements == pytest.approx([seconds] * 20, rel=0.01)


@pytest.mark.parametrize("tick", [1e-9, WINDOWS_TICK])
def test_wait_time_is_excluded(tick, monkeypatch):
    clock = FakeClock(tick, monkeypatch)
    assert 0.5 <= measure_cpu_time(clock.advance_time, 0.5, 3.0) <= 0.5001 + 2 * tick
