"""What the scenarios are written with. docs/testing.md shows how they fit together."""
import pathlib
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]


def wait_until(condition, timeout=30, what=None):
    """Returns the first true result of `condition()`, or fails the test after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result
