"""The manual page, the completion, the systemd service and the container examples."""
import os
import re
import signal
import socket
import urllib.request

import pytest
import yaml

from support import ROOT
from support.escrow import BINARY
from support.installed import call

UNIT = BINARY.parent / "packaging/escrow.service"


def help_of(*command):
    """The first word of each row of a help text."""
    return re.findall(r"^  (\S+)", call(BINARY, *command, "--help"), re.MULTILINE)


def bash_offers(*words):
    script = """. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                "$(complete -p escrow | awk '{ print $(NF - 1) }')" "$1"; echo "${COMPREPLY[@]}" """
    completion = ROOT / "packaging/bash/escrow"
    return call("bash", "-c", script, "bash", completion, BINARY, *words).split()


def test_the_manual_page_has_every_command_and_flag():
    page = BINARY.parent / "packaging/escrow.1"
    text = call("sh", "-c", 'man --warnings=w --local-file "$0" 2>&1', page)
    assert "warning:" not in text and not re.search(r"@\w+@", text)
    sections = dict(re.findall(r"^   escrow (\w+)(.*?)(?=^ {0,3}\S)", text, re.M | re.S))
    assert list(sections) == help_of()
    for command, section in sections.items():
        for flag in help_of(command):
            assert re.search(rf"^ +{flag}\s", section, re.MULTILINE), (command, flag)


def test_bash_completes_every_command_and_flag():
    assert bash_offers("") == help_of()
    for command in help_of():
        assert bash_offers(command, "--") == help_of(command) + ["--help"]


@pytest.mark.parametrize("words, offers", [
    (["ver"], ["verify"]),
    (["--v"], ["--version"]),
    (["run", "-c", "escrow.lua", "--on"], ["--once"]),
    (["ledger", "c"], ["check", "compact"]),
    (["ledger", "--config", "escrow.lua", "d"], ["dump"]),
    (["ledger", "--config", "=", "escrow.lua", "d"], ["dump"]),
    (["ledger", "dump", ""], []),
    (["ledger", "-c", "c"], []),
    (["run", "--rules", "--"], []),
    (["show", ""], []),
    (["nonsense", "--"], []),
])
def test_completion_offers_only_what_fits(words, offers):
    assert bash_offers(*words) == offers


def test_zsh_completes_a_command_and_its_flag(tmp_path):
    script = """
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath+=$1; autoload compinit; compinit -uD"
        zpty -w shell $'escrow ledg\\t--he\\t'
        zpty -r shell output '*usage:*FLAGS*'
        print $output"""
    output = call("zsh", "-fc", script, "zsh", ROOT / "packaging/zsh", cwd=tmp_path, timeout=60,
                  env={"PATH": f"{BINARY.parent}:/usr/bin:/bin", "TERM": "xterm"})
    assert "usage: escrow ledger" in output


@pytest.fixture
def systemd(escrow, name):
    """The socket on which systemd would listen."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("\0" + name)
        listener.settimeout(30)
        escrow.env["NOTIFY_SOCKET"] = "@" + name
        yield listener


def test_the_daemon_says_when_it_is_ready_and_when_it_stops(kafka, escrow, systemd):
    escrow.start()
    assert systemd.recv(100) == b"READY=1"
    assert (escrow.ledger / "control.sock").is_socket()
    escrow.reload()
    escrow.wait_for_log("reloaded the rules")
    escrow.stop()
    assert systemd.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize("server", ["proxy", "monitor"])
def test_a_daemon_that_cannot_serve_is_never_ready(server, kafka, escrow, systemd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        escrow.config[server] = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        escrow.run("run", expect=2)
    systemd.setblocking(False)
    with pytest.raises(BlockingIOError):
        systemd.recv(100)


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(re.sub(r"=\S+/escrow ", f"={BINARY} ", UNIT.read_text()))
    assert call("sh", "-c", 'systemd-analyze verify --man=no "$0" 2>&1', unit) == ""
    call("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def setting(key):
    return " ".join(re.findall(rf"^{key}=(.*)", UNIT.read_text(), re.MULTILINE)).split()


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", call("systemd-analyze", "syscall-filter", name), re.M)
    return set().union(*map(system_calls, members))


@pytest.mark.slow
def test_the_unit_allows_all_that_the_daemon_and_its_verify_do(kafka, elastic, escrow, tmp_path):
    trace = tmp_path / "trace"
    escrow.flow.update(verify={"every": "1s", "content": True},
                       filters=[("gsub", {"field": "key", "pattern": "a+", "replacement": "b"})])
    escrow.config.update(proxy={"listen": "127.0.0.1:0"}, monitor={"listen": "127.0.0.1:0"})
    escrow.config["elastic"]["urls"] = [elastic.url.replace("127.0.0.1", "localhost")]
    kafka.produce("a")
    escrow.start(wrapper=["strace", "--daemonize", "--follow-forks", "--decode-fds", "-o", trace])
    escrow.wait_for(acked=1)
    escrow.wait_until(lambda: (escrow.status()["flows"][0].get("verify") or {}).get("state")
                      == "clean", what="a scheduled verify")
    escrow.signal(signal.SIGHUP)
    escrow.wait_for_log("reloaded the rules")
    escrow.stop()
    text = trace.read_text()

    allowed = set()
    for name in setting("SystemCallFilter"):
        allowed = allowed - system_calls(name[1:]) if name[0] == "~" else \
            allowed | system_calls(name)
    made = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert "setpriority" in made and made <= allowed
    assert set(re.findall(r" socket(?:pair)?\((\w+)", text)) <= \
        set(setting("RestrictAddressFamilies"))
    written = re.findall(r"O_(?:WRONLY|RDWR).*= \d+<([^>]*)>", text)
    writable = (str(escrow.ledger), "/var/tmp/", "/dev/null", os.environ.get("TMPDIR", "/var/tmp/"))
    assert written and [path for path in written if not path.startswith(writable)] == []


def test_the_service_s_config_delivers(kafka, elastic, escrow):
    text = (ROOT / "examples/service/escrow.lua").read_text()
    for theirs, ours in {"/var/lib/escrow/": "", "http://127.0.0.1:9200": elastic.url,
                         "127.0.0.1:9092": kafka.brokers, "documents": kafka.topic}.items():
        text = text.replace(theirs, ours)
    escrow.write("rules.lua", (ROOT / "examples/service/rules.lua").read_text())
    kafka.produce("a")
    escrow.invoke("run", "--once", "-c", escrow.write("service.lua", text))
    assert elastic.docs() == {"a": {"key": "a"}}


def test_the_stateful_set_s_config_delivers_and_answers_its_probes(kafka, elastic, escrow):
    config_map, _, stateful_set = yaml.safe_load_all(
        (ROOT / "examples/kubernetes/escrow.yaml").read_text())
    container, = stateful_set["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    claim, = stateful_set["spec"]["volumeClaimTemplates"]
    port, = container["ports"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    text = config_map["data"][os.path.relpath(container["args"][-1], mounts["config"])]
    for theirs, ours in {mounts[claim["metadata"]["name"]] + "/": "", "kafka:9092": kafka.brokers,
                         "https://elasticsearch:9200": elastic.url, "documents": kafka.topic,
                         f"0.0.0.0:{port['containerPort']}": address}.items():
        assert theirs in text
        text = text.replace(theirs, ours)
    escrow.write("api_key", "a2V5\n")
    escrow.write_config = lambda: escrow.write("escrow.lua", text)
    kafka.produce("a")

    escrow.start()
    elastic.wait_for("a")

    # The kubelet names the pod's own address, and has no token.
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for kind in "startup", "liveness":
        probe = container[kind + "Probe"]["httpGet"]
        assert probe["port"] == port["name"]
        request = urllib.request.Request(f"http://{address}{probe['path']}",
                                         headers={"Host": "pod.example:9202"})
        with direct.open(request, timeout=30) as answer:
            assert answer.status == 200
