"""Times an input at a usual size and at ten times that, to show what grows faster than it."""
import contextlib
import dataclasses
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness import Bench, Usage, mebibytes, note, table
from support.escrow import Escrow


@dataclasses.dataclass(frozen=True)
class Case:
    """`prepare(bench, size)` makes the input, and gives a function that times one run on it."""
    name: str
    size: int
    prepare: Callable[[Bench, int], Callable[[], Usage]]


def cpu_s(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def daemon_usage(escrow: Escrow, work: Callable[[], object]) -> Usage:
    """What a running daemon takes while `work` goes on."""
    began, before = time.monotonic(), cpu_s(escrow.daemon.pid)
    work()
    return Usage(time.monotonic() - began, cpu_s(escrow.daemon.pid) - before,
                 escrow.daemon.memory("VmHWM"))


def expect_counts(escrow: Escrow, **counts: int) -> None:
    if (found := escrow.counts()) != {"read": sum(counts.values()), **counts}:
        raise RuntimeError(f"status was to say {counts}, but says {found}")


@contextlib.contextmanager
def scratch(bench: Bench) -> Iterator[Bench]:
    """A bench whose topics, tables and ledgers are removed at once."""
    own = Bench(bench.quick, bench.rounds, bench.address)
    own.standin = bench.standin
    with own.cleanup:
        yield own


def measure_case(bench: Bench, case: Case, size: int) -> Usage:
    with scratch(bench) as own:
        run = case.prepare(own, size)
        usages = [run() for _ in range(bench.rounds)]
    usage = Usage(statistics.median(usage.wall_s for usage in usages),
                  statistics.median(usage.cpu_s for usage in usages),
                  max(usage.peak_bytes for usage in usages))
    note(f"{case.name.replace('N', f'{size:,}', 1)}: {usage.wall_s:.2f} s, "
         f"{usage.cpu_s:.3f} s of CPU, {mebibytes(usage.peak_bytes)}")
    return usage


def growth_table(bench: Bench, title: str, cases: Iterable[Case]) -> None:
    rows = []
    for case in cases:
        size = bench.size(case.size, max(case.size // 10, 1))
        usual, large = (measure_case(bench, case, each) for each in (size, 10 * size))
        rows.append([case.name, f"{size:,}", f"{usual.cpu_s * 1000:,.0f} ms",
                     f"{large.cpu_s * 1000:,.0f} ms", f"{large.cpu_s / usual.cpu_s:.1f}x",
                     f"{large.wall_s:.2f} s", f"{large.wall_s / usual.wall_s:.1f}x",
                     mebibytes(large.peak_bytes)])
    table(title, ["input", "N", "CPU", "CPU at 10 N", "growth", "time at 10 N", "growth",
                  "peak memory at 10 N"], rows)
