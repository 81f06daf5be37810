"""Many held changes: holding, listing, dropping and replaying them, with the daemon and without.

The stand-in refuses every event. A filter is the mending, after which a replay lands them all.
"""
import dataclasses
import shutil
import time
from collections.abc import Iterable, Iterator

from harness import Bench, Usage, measure, mebibytes, note, table
from support.monitor import Monitor
from watchers import Waits, duration, waits_table, watching

MEND = [("set", {"field": "retweets", "value": 0})]
READS = ("status", "show bench id-0", "held", "held --list", "held --json")
DROP, REPLAY = "held --drop --all", "replay --held"


@dataclasses.dataclass
class Figures:
    count: int
    usages: dict[str, Usage] = dataclasses.field(default_factory=dict)
    waits: list[tuple[str, Waits]] = dataclasses.field(default_factory=list)


def refused(count: int, size: int, ids: int) -> Iterator[tuple[bytes, bytes]]:
    text = b"x" * (size - 40)
    for n in range(count):
        yield b"id-%d" % (n % ids), b'{"n":%d,"retweets":"","text":"%s"}' % (n, text)


class Trial:
    """One ledger full of held changes. Each command that empties it gets a copy."""

    def __init__(self, bench: Bench, count: int, size: int, ids: int) -> None:
        note(f"{count:,} held changes of {size:,} bytes and {ids:,} IDs")
        self.bench = bench
        self.figures = Figures(count)
        self.kafka = bench.topic(refused(count, size, ids))
        self.escrow = bench.escrow(bench.standin.url, self.kafka)
        if ids == 1:  # or the stand-in would be sent one change at a time
            self.escrow.flow["filters"] = [("fail", {"message": "held for the benchmark"})]
        self.saved = self.escrow.folder / "saved"

    def command(self, line: str, suffix: str = "") -> None:
        self.escrow.write_config()
        self.figures.usages[f"`{line.removesuffix(' bench id-0')}`{suffix}"] = measure(
            [self.bench.binary, *line.split(), "-c", self.escrow.config_file],
            expect=int(line in READS))

    def expect_held(self, count: int) -> None:
        if (status := self.escrow.status())["held"] != count:
            raise RuntimeError(f"{count} changes were to be held, but status says {status}")

    def restore(self) -> None:
        self.expect_held(0)
        shutil.rmtree(self.escrow.ledger)
        shutil.copytree(self.saved, self.escrow.ledger)

    def note_daemon(self, name: str, began: float) -> None:
        self.figures.usages[name] = Usage(time.monotonic() - began, 0,
                                          self.escrow.daemon.memory("VmHWM"))

    def note_waits(self, name: str, waits: Waits) -> None:
        self.figures.waits.append((f"{name}, {self.figures.count:,}", waits))

    def hold(self) -> None:
        began = time.monotonic()
        monitor = Monitor(self.escrow)
        with watching(monitor) as waits:
            while monitor.metrics()['changes_held{flow="main"}'] < self.figures.count:
                time.sleep(0.05)
        self.note_daemon("reading and holding them", began)
        self.note_waits("holding", waits)
        self.escrow.stop()
        shutil.copytree(self.escrow.ledger, self.saved)
        self.escrow.flow["filters"] = MEND

    def without_daemon(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.command(line)
            if line not in READS:
                self.restore()

    def with_daemon(self, lines: Iterable[str]) -> None:
        """Only the last may be a replay: its new changes move the group on, past the copy."""
        monitor = None
        for line in lines:
            if not monitor:
                began = time.monotonic()
                monitor = Monitor(self.escrow)
                monitor.get("/healthz")
                self.note_daemon("restart", began)
            with watching(monitor, self.kafka if line == REPLAY else None) as waits:
                self.command(line, ", daemon running")
            if line in ("held --list", DROP, REPLAY):
                self.note_waits(f"`{line}`", waits)
            if line == DROP:
                self.escrow.stop()
                self.restore()
                monitor = None
        self.expect_held(0)
        self.escrow.stop()


def trial(bench: Bench, count: int, size: int, ids: int, reads: Iterable[str]) -> Figures:
    run = Trial(bench, count, size, ids)
    run.hold()
    run.without_daemon([*reads, DROP, REPLAY])
    run.with_daemon([*reads, DROP, REPLAY])
    run.kafka.delete_topic()
    shutil.rmtree(run.escrow.folder)
    return run.figures


def compare(bench: Bench, title: str, count: int, size: int, one_id: bool = False,
            reads: Iterable[str] = ("show bench id-0", "held --list")) -> None:
    usual, tenfold = (trial(bench, n, size, 1 if one_id else n, reads) for n in (count, 10 * count))
    table(f"Held changes of {title}",
          ["", f"{usual.count:,}", "memory", f"{tenfold.count:,}", "memory", "growth of the time"],
          [[name, duration(small.wall_s), mebibytes(small.peak_bytes), duration(large.wall_s),
            mebibytes(large.peak_bytes), f"{large.wall_s / small.wall_s:.1f}x"]
           for (name, small), large in zip(usual.usages.items(), tenfold.usages.values())])
    waits_table("The daemon meanwhile", usual.waits + tenfold.waits)


def run(bench: Bench) -> None:
    print("One round. The target: ten times the changes take no more than ten times as long.\n")
    compare(bench, "400 bytes", bench.size(100_000, 2_000), 400, reads=READS)
    compare(bench, "one ID, held by a filter", bench.size(100_000, 2_000), 400, one_id=True)
    compare(bench, "500 KB", bench.size(200, 5), 500_000)
