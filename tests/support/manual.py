"""The examples in the manual, and a reader who follows them on the test's own servers."""
import dataclasses
import os
import re
import subprocess

from support import ROOT
from support.escrow import BINARY, Daemon, Result, assert_sound

PAGES = sorted(str(path.relative_to(ROOT))
               for pattern in ("*.md", "docs/*.md", "examples/*/*.md")
               for path in ROOT.glob(pattern))
DAEMON = re.compile(r"(\./)?escrow (run|proxy)\b(?!.*--(once|print-config))", re.S)


@dataclasses.dataclass
class Block:
    page: str
    line: int
    heading: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file_name(self):
        """The file that a Lua block's first line names, as in `-- rules.lua`."""
        named = re.match(r"-- (\w+\.lua)\b", self.text)
        return named and named[1]

    def commands(self):
        """Each command of a shell block, with the output that a `console` block shows or None.

        An indented line goes on with the command before it.
        """
        if self.language == "sh":
            return [(command, None) for command in re.findall(r"^[^#\s].*(?:\n +.*)*", self.text,
                                                              re.M)]
        if self.language == "console":
            return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", self.text, re.M)
        return []


def blocks(page):
    text, heading = (ROOT / page).read_text(), ""
    for found in re.finditer(r"^#+ ([^\n]*)|^( *)```(\w*)\n(.*?)^ *```$", text, re.M | re.S):
        if found[1]:
            heading = found[1]
        else:
            yield Block(page, text.count("\n", 0, found.start()) + 1, heading, found[3],
                        re.sub(f"(?m)^{found[2]}", "", found[4]))


def shows(shown, output):
    """Whether the output is as shown, but for the width of spaces. … stands for any text."""
    pieces = (r"\s+".join(map(re.escape, piece.split())) for piece in shown.split("…"))
    return re.fullmatch(".*".join(pieces), output.strip(), re.S)


class Reader:
    """Types the manual's commands in `escrow.folder`.

    The manual's addresses, names and folders become the test's; see `places`. A daemon runs until
    the next one starts, and `systemctl` starts and stops it.
    """

    def __init__(self, escrow, kafka, elastic):
        self.escrow = escrow
        self.kafka = kafka
        self.places = {
            r"http://127\.0\.0\.1:9200|\$ES\b": elastic.cluster_url,
            r"127\.0\.0\.1:9092": kafka.brokers,
            r"127\.0\.0\.1:920[12]": "127.0.0.1:0",
            r"\b(tweets|orders|backups)\b|(?<=\")logstash(?=\")": kafka.topic,
            r"/var/lib/(escrow|logstash)": str(escrow.folder),
        }
        escrow.write(".curlrc", "silent\nshow-error\nfail-with-body\n")
        escrow.env.update(PATH=f"{BINARY.parent}:{os.environ['PATH']}",
                          CURL_HOME=str(escrow.folder))

    def localise(self, text):
        for pattern, ours in self.places.items():
            text = re.sub(pattern, ours, text)
        return text

    def write(self, name, text):
        self.escrow.write(name, self.localise(text))

    def follow(self, page, *headings):
        """Follows those sections, or the whole page, and returns each command's result."""
        __tracebackhide__ = True
        chosen = [block for block in blocks(page) if block.heading in headings or not headings]
        assert {block.heading for block in chosen} >= set(headings), f"{page} has changed"
        return [result for block in chosen for result in self.follow_block(block)]

    def follow_block(self, block):
        if block.file_name:
            self.write(block.file_name, block.text)
        results = []
        for command, shown in block.commands():
            results.append(self.type(command))
            assert shown is None or shows(self.localise(shown), results[-1].stdout), \
                f"{block}: `{command}` printed:\n{results[-1].stdout}"
        return results

    def type(self, command):
        """Exit status 1 is fine for escrow, which then has only found something."""
        __tracebackhide__ = True
        command = self.localise(command).replace("systemctl start escrow", "escrow run")
        self._assert_stays_here(command)
        if command == "systemctl stop escrow":
            self.escrow.stop()
        elif DAEMON.match(command):
            self._start(command.rstrip(" &"))
        else:
            done = subprocess.run(["bash", "-c", command + '\necho "\n${PIPESTATUS[*]}" >&2'],
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  timeout=90, **self.escrow.where())
            stderr, _, last = done.stderr.rstrip().rpartition("\n")
            code = max(map(int, last.split()))
            assert_sound(code, stderr)
            assert code <= bool(re.search(r"(^|\| *)escrow ", command)), \
                f"`{command}` exited {code}:\n{done.stdout[-2000:]}{stderr[-4000:]}"
            return Result(code, done.stdout, stderr)
        return Result(0, "", "")

    def catch_up(self):
        """Waits until the daemon has an outcome for each record of the topic."""
        self.escrow.wait_until(lambda: (self.kafka.committed(group=self.group) or 0) ==
                               self.kafka.end_offset(), 60, "the group to reach the topic's end")

    @property
    def group(self):
        named = re.search(r'group = "(.*?)"', self.escrow.config_file.read_text())
        return named[1] if named else f"escrow-{self.kafka.topic}"

    def _start(self, command):
        if self.escrow.daemon and self.escrow.daemon.alive:
            self.escrow.stop()
        self.escrow.adopt(Daemon(["bash", "-c", f"exec {command}"], stdin=subprocess.DEVNULL,
                                 **self.escrow.where()))
        self.escrow.wait_for_log("running, with the ledger")

    def _assert_stays_here(self, command):
        ours = " ".join(self.places.values())
        for address in re.findall(r"(?<=://)(?:[^/\s@]*@)?([^/\s'\"]+)|\b([a-z][\w.-]*:\d{4,5}\b|"
                                  r"\d+(?:\.\d+){3}:\d+)", command):
            assert "".join(address) in ours, f"`{command}` names a server that is not the test's"
