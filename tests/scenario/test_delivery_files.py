"""NDJSON from a file or from standard input."""
import subprocess

import pytest

CLEAN = b'{"id":"a","n":1}\n{"id":"b","n":2}\n'
DOCS = {"a": {"id": "a", "n": 1}, "b": {"id": "b", "n": 2}}
AS_SAVED = {
    "clean": CLEAN,
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \t\r\n\n"),
    "no final newline": CLEAN.rstrip(),
}


@pytest.fixture(autouse=True)
def from_a_file(escrow):
    escrow.flow.update(file="in.ndjson", id={"field": "id"})


@pytest.mark.parametrize("saved", AS_SAVED)
@pytest.mark.parametrize("source", ["in.ndjson", "-"])
def test_input_as_editors_save_it_gives_the_same_documents(elastic, escrow, source, saved):
    escrow.flow["file"] = source
    escrow.write("in.ndjson", AS_SAVED[saved])
    escrow.run_once(input=AS_SAVED[saved] if source == "-" else b"")
    assert [item.source for item in elastic.sent()] == CLEAN.split()
    assert escrow.counts() == {"read": 2, "acked": 2}


def test_a_second_run_sends_only_the_lines_added_since(elastic, escrow):
    path = escrow.write("in.ndjson", CLEAN)
    escrow.run_once()
    with path.open("ab") as file:
        file.write(b'{"id":"a","n":3}\n')
    escrow.run_once()
    assert elastic.requests == [["a", "b"], ["a"]]
    assert elastic.get("a")["n"] == 3


def test_a_replaced_file_is_read_from_its_start_and_wins(elastic, escrow):
    escrow.write("in.ndjson", CLEAN)
    escrow.run_once()
    escrow.write("in.ndjson", b'{"id":"b","n":9}\n{"id":"c","n":9}\n{"id":"d","n":9}\n')
    escrow.run_once()
    assert {id: doc["n"] for id, doc in elastic.docs().items()} == {"a": 1, "b": 9, "c": 9, "d": 9}


def test_later_input_on_stdin_wins(elastic, escrow):
    escrow.flow["file"] = "-"
    escrow.run_once(input=CLEAN)
    escrow.run_once(input=b'{"id":"b","n":3}\n')
    assert elastic.get("b")["n"] == 3


def test_a_line_on_stdin_is_sent_without_waiting_for_the_next(elastic, escrow):
    escrow.flow["file"] = "-"
    daemon = escrow.start(stdin=subprocess.PIPE)
    with daemon.process.stdin as pipe:
        pipe.write(b'{"id":"a"}\n{"id":')
        pipe.flush()
        elastic.wait_for("a")
        pipe.write(b'"b"}\n')
    assert daemon.wait() == 0
    assert escrow.counts() == {"read": 2, "acked": 2}


def test_a_bad_line_alone_is_held_and_can_be_found(elastic, escrow):
    escrow.write("in.ndjson", b'{"id":"a"}\n\n{"id":"b"\n{"id":"c"}\n')
    escrow.run_once(expect=1)
    assert elastic.ids() == ["a", "c"]
    held, = escrow.held()
    assert held["error"]["class"] == "decode"
    assert held["position"]["offset"] == 3


def test_a_run_killed_half_way_goes_on_and_counts_each_line_once(elastic, escrow):
    escrow.config["elastic"]["bulk_bytes"] = "4KiB"
    escrow.write("in.ndjson", "".join(f'{{"id":"k{n}"}}\n' for n in range(1000)))
    elastic.answer("k500", status=429)
    escrow.start()
    escrow.wait_for(acked=999)
    escrow.kill()
    elastic.mend()
    escrow.run_once()
    assert len(elastic.ids()) == 1000
    assert escrow.counts() == {"read": 1000, "acked": 1000}


def test_a_missing_file_is_named(escrow):
    assert "in.ndjson" in escrow.run_once(expect=2).stderr


def test_paths_are_relative_to_the_config_file(elastic, escrow, tmp_path):
    escrow.write("in.ndjson", CLEAN)
    escrow.write_config()
    escrow.folder = tmp_path
    escrow.invoke("run", "--once", "-c", escrow.config_file.relative_to(tmp_path))
    assert elastic.docs() == DOCS
    assert escrow.ledger.is_dir()


@pytest.mark.parametrize("content, cause", [
    (CLEAN.decode().encode("utf-16"), "UTF-16"),
    (b'[\n  {"id":"a"},\n  {"id":"b"}\n]\n', "JSON array"),
    (CLEAN.replace(b"\n", b"\r"), "CR alone"),
])
def test_a_file_in_another_format_is_refused_by_name(elastic, escrow, content, cause):
    escrow.write("in.ndjson", content)
    assert cause in escrow.run_once(expect=2).stderr
    assert escrow.counts() == {}
