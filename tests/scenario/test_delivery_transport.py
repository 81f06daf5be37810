"""Reaching the cluster: nodes, outages, gzip, TLS and credentials."""
import base64
import ssl
import subprocess

import pytest

from support import wait_until
from support.lua import Lua

SECRET = "s3cr3t-Zq81"


@pytest.fixture
def impatient(escrow):
    """`run --once` gives up after a second."""
    escrow.config["elastic"]["give_up"] = "1s"


def tls_node(elastic, escrow, name="IP:127.0.0.1"):
    """Points escrow at a node whose certificate, node.pem, is self-signed for `name`."""
    certificate, key = escrow.folder / "node.pem", escrow.folder / "node.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=node",
                    "-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    node = elastic.add_node(tls=context)
    escrow.config["elastic"]["urls"] = [node.url]
    return node


def test_passes_over_a_node_that_is_down_and_uses_it_when_it_is_back(kafka, elastic, escrow):
    other = elastic.add_node()
    escrow.config["elastic"]["urls"].append(other.url)
    elastic.go_down()
    escrow.start()
    kafka.produce("a")
    elastic.wait_for("a")
    escrow.wait_for(acked=1)
    elastic.come_back()
    other.go_down()
    kafka.produce("b")
    elastic.wait_for("b")
    assert (other.requests, elastic.requests) == ([["a"]], [["b"]])


def test_a_node_that_answers_only_503_does_not_stop_delivery(kafka, elastic, escrow):
    escrow.config["elastic"]["urls"].append(elastic.add_node().url)
    elastic.refuse(503)
    kafka.produce("a", "b")
    escrow.run_once()
    assert elastic.ids() == ["a", "b"]


def test_starts_while_the_cluster_is_down_and_resumes_by_itself(kafka, elastic, escrow):
    elastic.go_down()
    kafka.produce("a")
    escrow.start()
    escrow.wait_for_log(elastic.url.removeprefix("http://"))
    elastic.come_back()
    escrow.wait_for(acked=1)


def test_run_once_exits_2_when_the_cluster_stays_down(kafka, elastic, escrow, impatient):
    elastic.go_down()
    kafka.produce("a")
    assert elastic.url.removeprefix("http://") in escrow.run_once(expect=2).stderr
    assert not kafka.committed()


def test_run_once_exits_2_when_the_brokers_stay_down(kafka, elastic, escrow, impatient):
    gone = elastic.add_node()
    gone.go_down()
    escrow.flow["kafka"]["brokers"] = gone.url.removeprefix("http://")
    assert escrow.flow["kafka"]["brokers"] in escrow.run_once(expect=2).stderr


def test_gzip_is_off_until_asked_for(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    escrow.config["elastic"]["gzip"] = True
    kafka.produce("b")
    escrow.run_once()
    assert [bulk.headers["Content-Encoding"] for bulk in elastic.bulks] == [None, "gzip"]
    assert elastic.ids() == ["a", "b"]


def test_an_unknown_certificate_is_refused_until_it_is_trusted(kafka, elastic, escrow, impatient):
    node = tls_node(elastic, escrow)
    kafka.produce("a")
    assert "certificate" in escrow.run_once(expect=2).stderr
    assert node.log == []
    escrow.config["elastic"].update(ca_file="node.pem", give_up=None)
    escrow.run_once()
    assert node.requests == [["a"]]


def test_a_trusted_certificate_for_another_name_is_refused(kafka, elastic, escrow, impatient):
    node = tls_node(elastic, escrow, name="DNS:elsewhere.invalid")
    escrow.config["elastic"]["ca_file"] = "node.pem"
    kafka.produce("a")
    escrow.run_once(expect=2)
    assert node.log == []
    escrow.config["elastic"].update(verify_tls=False, give_up=None)
    escrow.run_once()
    assert node.requests == [["a"]]


def test_basic_authentication(kafka, elastic, escrow):
    elastic.demand(user="ingest", password="p:ss wörd")
    escrow.config["elastic"].update(user="ingest", password="p:ss wörd")
    kafka.produce("a")
    escrow.run_once()
    assert elastic.ids() == ["a"]


def test_an_api_key_from_the_environment(kafka, elastic, escrow):
    elastic.demand(api_key="aWQ6a2V5")
    escrow.config["elastic"]["api_key"] = Lua('env("ES_API_KEY")')
    escrow.env["ES_API_KEY"] = "aWQ6a2V5"
    kafka.produce("a")
    escrow.run_once()
    assert elastic.ids() == ["a"]


def test_changes_wait_while_the_credentials_are_refused(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(acked=1)
    elastic.demand(api_key="rotated")
    kafka.produce("b", "c")
    wait_until(lambda: len(elastic.sent("b")) >= 2)
    elastic.mend()
    escrow.wait_for(acked=3, timeout=60)


@pytest.mark.parametrize("where", ["password", "api_key", "url"])
def test_secrets_are_never_printed_or_stored(kafka, elastic, escrow, impatient, where):
    escrow.config["elastic"].update({
        "password": {"user": "ingest", "password": SECRET},
        "api_key": {"api_key": SECRET},
        "url": {"urls": [elastic.url.replace("//", f"//ingest:{SECRET}@")]}}[where])
    escrow.flow["kafka"]["properties"] = {"sasl.password": SECRET}
    kafka.produce("a")
    elastic.demand(api_key="another")
    results = [escrow.run("check", "--connect", expect=2), escrow.run_once(expect=(1, 2))]
    elastic.go_down()
    results += [escrow.run(*command, expect=None) for command in (
        ["check", "--connect"], ["status"], ["status", "--json"], ["held", "--list"])]
    seen = "".join(result.stdout + result.stderr for result in results).encode()
    seen += b"".join(path.read_bytes() for path in escrow.ledger.rglob("*") if path.is_file())
    assert SECRET.encode() not in seen
    assert base64.b64encode(f"ingest:{SECRET}".encode()) not in seen
