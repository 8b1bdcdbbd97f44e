"""CPU timing that also works on a coarse clock: on Windows it ticks every 15.6 ms."""

import time
from collections.abc import Callable
from functools import cache

_MIN_MEASURED_SECONDS = 0.002


def measure_cpu_time(function: Callable[..., object], *args: object) -> float:
    """Return this thread's CPU seconds for one `function(*args)`, repeating a very short call.

    CPU time has two upper bounds, and the smaller is used. Wall time is tight on an idle machine.
    The CPU clock plus one tick is tight on a fine clock, and on a coarse one it still excludes
    long waits for the processor.
    """
    resolution = _measure_resolution(time.thread_time)
    wall_start, cpu_start = time.perf_counter(), time.thread_time()
    call_count, elapsed = 0, 0.0
    while elapsed < _MIN_MEASURED_SECONDS:
        function(*args)
        call_count += 1
        elapsed = min(time.perf_counter() - wall_start, time.thread_time() - cpu_start + resolution)
    return elapsed / call_count


@cache
def _measure_resolution(clock: Callable[[], float]) -> float:
    """Measure the smallest increment of `clock`, since Windows reports only the clock's unit."""
    increments: list[float] = []
    previous = clock()
    while len(increments) < 3:
        if (now := clock()) > previous:
            increments.append(now - previous)
            previous = now
    return min(increments)
