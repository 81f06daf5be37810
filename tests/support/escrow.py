"""The escrow binary, with a config file and a ledger of its own."""
import dataclasses
import json
import os
import pathlib
import re
import signal
import subprocess
import threading

from support import ROOT, wait_until
from support.lua import to_lua

BINARY = pathlib.Path(os.environ.get("ESCROW", ROOT / "escrow")).absolute()
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
CRASHES = {-signal.SIGABRT, -signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL, -signal.SIGFPE,
           -signal.SIGPIPE}
COUNTS = ("read", "acked", "superseded", "dropped", "held", "pending")


def assert_sound(code, stderr):
    __tracebackhide__ = True
    assert not SANITIZER_REPORT.search(stderr), f"sanitizer report:\n{stderr[-8000:]}"
    assert code not in CRASHES, f"escrow died of {signal.Signals(-code).name}:\n{stderr[-8000:]}"


@dataclasses.dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    def json(self):
        return json.loads(self.stdout)

    def json_lines(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]


class Daemon:
    """A process in the background. `log` is all that it has printed so far."""

    def __init__(self, argv, **options):
        self.process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                        **options)
        self.pid = self.process.pid
        self._lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def log(self):
        return b"".join(self._lines).decode(errors="replace")

    @property
    def alive(self):
        return self.process.poll() is None

    def memory(self, field="VmRSS"):
        """In bytes. VmHWM is the peak."""
        status = pathlib.Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024

    def wait(self, timeout=60):
        """Returns the exit status."""
        code = self.process.wait(timeout)
        self._reader.join()
        assert_sound(code, self.log)
        return code

    def _read(self):
        with self.process.stdout as stream:
            for line in stream:
                self._lines.append(line)


class Escrow:
    """Edit `config`, or `flow`, its first flow; the file is written before each command."""

    def __init__(self, folder, config):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.config = config
        self.config_file = folder / "escrow.lua"
        self.ledger = folder / "ledger"
        self.env = {"UBSAN_OPTIONS": "print_stacktrace=1", "no_proxy": "*"}
        self.daemon = None
        self._daemons = []

    def close(self):
        """Stops what still runs by SIGTERM, so that LeakSanitizer has its say."""
        try:
            for daemon in self._daemons:
                daemon.process.terminate()
            for daemon in self._daemons:
                daemon.wait()
        finally:
            for daemon in self._daemons:
                daemon.process.kill()

    @property
    def flow(self):
        return self.config["flows"][0]

    @property
    def log(self):
        """All that the latest daemon has printed."""
        return self.daemon.log

    @property
    def all_logs(self):
        return "\n".join(daemon.log for daemon in self._daemons)

    def write(self, name, content):
        """Writes text or bytes to a file beside the config, and returns its path."""
        path = self.folder / name
        draft = path.with_name(path.name + ".new")
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        return draft.replace(path)

    def rules(self, source):
        self.write("rules.lua", source)
        self.config["rules"] = "rules.lua"

    def write_config(self):
        self.write(self.config_file.name, f"return {to_lua(self.config)}\n")

    def invoke(self, *arguments, expect=0, input=b"", timeout=90):
        """Runs the binary with just these arguments.

        `expect` is the exit status that it must have, a tuple of them, or None for any.
        """
        __tracebackhide__ = True
        argv = [str(argument) for argument in (BINARY, *arguments)]
        try:
            done = subprocess.run(argv, input=input.encode() if isinstance(input, str) else input,
                                  capture_output=True, timeout=timeout, **self.where())
        except subprocess.TimeoutExpired as late:
            stderr = (late.stderr or b"").decode(errors="replace")
            raise AssertionError(f"{argv} ran for over {timeout} s:\n{stderr[-4000:]}") from None
        result = Result(done.returncode, done.stdout.decode(errors="replace"),
                        done.stderr.decode(errors="replace"))
        assert_sound(result.code, result.stderr)
        allowed = expect if isinstance(expect, tuple) else (expect,)
        assert expect is None or result.code in allowed, \
            f"{argv} exited {result.code}:\n{result.stdout[-2000:]}{result.stderr[-4000:]}"
        return result

    def run(self, command, *arguments, **options):
        """Runs `escrow COMMAND -c FILE ARGUMENTS`; the command may be "ledger check"."""
        __tracebackhide__ = True
        self.write_config()
        return self.invoke(*command.split(), "-c", self.config_file, *arguments, **options)

    def run_once(self, *arguments, **options):
        """Pass expect=1 where changes end up held."""
        __tracebackhide__ = True
        return self.run("run", "--once", *arguments, **options)

    def start(self, *arguments, wrapper=(), stdin=subprocess.DEVNULL):
        """Starts `escrow run` and returns at once. `wrapper` is a command that executes it."""
        self.write_config()
        return self.adopt(Daemon([*wrapper, BINARY, "run", "-c", self.config_file, *arguments],
                                 stdin=stdin, **self.where()))

    def adopt(self, daemon):
        """Makes it the latest daemon, to be stopped with the others."""
        self.daemon = daemon
        self._daemons.append(daemon)
        return daemon

    def signal(self, number):
        self.daemon.process.send_signal(number)

    def stop(self, expect=0):
        __tracebackhide__ = True
        self.signal(signal.SIGTERM)
        code = self.daemon.wait()
        assert code == expect, f"escrow exited {code} on SIGTERM:\n{self.log[-4000:]}"

    def kill(self):
        assert self.daemon.alive, f"escrow had already ended:\n{self.log[-4000:]}"
        self.signal(signal.SIGKILL)
        self.daemon.wait()

    def reload(self):
        self.write_config()
        self.signal(signal.SIGHUP)

    def wait_until(self, condition, timeout=30, what=None):
        """As support.wait_until, but fails at once if the daemon ends."""
        __tracebackhide__ = True

        def met():
            alive = self.daemon.alive
            result = condition()
            assert result or alive, f"escrow exited {self.daemon.wait()}:\n{self.log[-4000:]}"
            return result
        return wait_until(met, timeout, what)

    def wait_for_log(self, pattern, timeout=30):
        __tracebackhide__ = True
        return self.wait_until(lambda: re.search(pattern, self.log), timeout,
                               f"{pattern!r} in the log")

    def wait_for(self, timeout=30, **counts):
        """Waits until status has these totals: wait_for(acked=3, pending=0)."""
        __tracebackhide__ = True
        seen = {}

        def reached():
            result = self.run("status", "--json", expect=None)
            seen.update(result.json() if result.code < 2 else {"error": result.stderr})
            return all(seen.get(name) == count for name, count in counts.items())
        try:
            self.wait_until(reached, timeout, counts)
        except AssertionError as failure:
            raise AssertionError(f"{failure}\nlast status: {seen}") from None

    def status(self):
        """Also checks the sum that must always hold."""
        status = self.run("status", "--json", expect=(0, 1)).json()
        assert status["read"] == sum(status[name] for name in COUNTS[1:]), status
        return status

    def counts(self):
        """The totals of status that are not zero."""
        status = self.status()
        return {name: status[name] for name in COUNTS if status[name]}

    def show(self, id, index=None):
        index = index or self.flow["index"]
        return self.run("show", "--json", "--ledger", "--", index, id, expect=(0, 1)).json()

    def held(self, *selectors):
        """Each held change."""
        return self.run("held", "--list", "--json", *selectors, expect=(0, 1)).json_lines()

    def held_classes(self):
        """The class of each held change's failure, by ID."""
        return {change.get("id"): change["error"]["class"] for change in self.held()}

    def where(self):
        return {"cwd": self.folder, "env": {**os.environ, **self.env}}
