"""How a running daemon fares while something else is asked of it."""
import contextlib
import dataclasses
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from confluent_kafka import Producer
from harness import table, unique_name
from support.kafka import Kafka
from support.monitor import Monitor

PAUSE_S = 0.005


@dataclasses.dataclass
class Waits:
    """In seconds."""
    health: list[float] = dataclasses.field(default_factory=list)
    loop_cpu: list[float] = dataclasses.field(default_factory=list)
    delivery: list[float] = dataclasses.field(default_factory=list)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


def duration(seconds: float) -> str:
    return milliseconds(seconds) if seconds < 1 else f"{seconds:.1f} s"


def p99(samples: Sequence[float]) -> float:
    if len(samples) < 2:
        return max(samples)
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


@contextlib.contextmanager
def repeating(action: Callable[[], None]) -> Iterator[None]:
    """Does it on a thread, at least once, until the block ends."""
    done = threading.Event()
    failures: list[Exception] = []

    def repeat() -> None:
        try:
            action()
            while not done.wait(PAUSE_S):
                action()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if failures:
        raise failures[0]


def health_check(monitor: Monitor, waits: Waits) -> Callable[[], None]:
    """The event loop answers /healthz itself, so the slowest answer bounds its longest stall."""
    pid = monitor.escrow.daemon.pid

    def loop_cpu_s() -> float:
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9

    def check() -> None:
        cpu_s, asked = loop_cpu_s(), time.monotonic()
        if monitor.get("/healthz").status != 200:
            raise RuntimeError("/healthz failed")
        waits.health.append(time.monotonic() - asked)
        waits.loop_cpu.append(loop_cpu_s() - cpu_s)
    return check


def new_change(monitor: Monitor, kafka: Kafka, index: str, waits: Waits) -> Callable[[], None]:
    """Produces one change, and waits until the daemon shows it as acked."""
    producer = Producer({"bootstrap.servers": kafka.brokers, "linger.ms": 0,
                         "socket.nagle.disable": True})

    def deliver() -> float:
        key, began = unique_name(), time.monotonic()
        producer.produce(kafka.topic, b"{}", key)
        producer.flush()
        while monitor.api(f"show?index={index}&id={key}")["state"] != "acked":
            if time.monotonic() - began > 300:
                raise TimeoutError(f"{key} was not delivered")
            time.sleep(PAUSE_S / 2)
        return time.monotonic() - began

    deliver()  # until the daemon has its partitions
    return lambda: waits.delivery.append(deliver())


@contextlib.contextmanager
def watching(monitor: Monitor, kafka: Kafka | None = None,
             index: str = "bench") -> Iterator[Waits]:
    """Times health checks, and with `kafka` new changes, for as long as the block lasts."""
    waits = Waits()
    deliveries = (repeating(new_change(monitor, kafka, index, waits)) if kafka
                  else contextlib.nullcontext())
    with deliveries, repeating(health_check(monitor, waits)):
        yield waits


def waits_table(title: str, rows: Sequence[tuple[str, Waits]]) -> None:
    table(title, ["during", "slowest health check", "the loop's most CPU within one",
                  "a new change, p99", "slowest"],
          [[name, milliseconds(max(waits.health)), milliseconds(max(waits.loop_cpu)),
            milliseconds(p99(waits.delivery)) if waits.delivery else "",
            milliseconds(max(waits.delivery)) if waits.delivery else ""]
           for name, waits in rows])
