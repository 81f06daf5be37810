"""A real broker that wants TLS, a client certificate or a SASL password."""
import base64
import json
import pathlib
import re
import time

import confluent_kafka
import pytest

from support.relay import Response
from support.servers import Servers
from support.verifying import verify

pytestmark = pytest.mark.xdist_group("secure_kafka")
PASSWORDS = {"PLAIN": "plain-secret", "SCRAM-SHA-512": "scram-secret"}
# Python's client uses the same librdkafka as escrow. Debian 12's is too old for Kafka 4's SCRAM.
CAN_SCRAM = confluent_kafka.libversion()[1] >= 0x020601ff
WORKING = list(PASSWORDS) if CAN_SCRAM else ["PLAIN"]


@pytest.fixture(scope="module")
def broker():
    """Its open address, and the folder with its certificates and its other addresses."""
    with Servers() as servers:
        yield servers.start("secure_kafka"), pathlib.Path(servers.folder, "secure_kafka")


@pytest.fixture
def kafka_server(broker):
    return broker[0]


@pytest.fixture
def connect(broker, escrow):
    """Aims escrow at a secure listener, and returns its Kafka properties."""
    folder = broker[1]

    def aim(way):
        properties = {"ssl.ca.location": str(folder / "ca.pem")}
        if way == "certificate":
            properties |= {"security.protocol": "SSL",
                           "ssl.certificate.location": str(folder / "client.pem"),
                           "ssl.key.location": str(folder / "client.key")}
        else:
            properties |= {"security.protocol": "SASL_SSL", "sasl.mechanism": way,
                           "sasl.username": "escrow", "sasl.password": PASSWORDS[way]}
        listener = folder / ("tls" if way == "certificate" else "sasl")
        escrow.flow["kafka"].update(brokers=listener.read_text().strip(), properties=properties)
        return properties
    return aim


@pytest.mark.parametrize("way", ["certificate", *WORKING])
def test_every_command_that_reads_kafka_gets_in(way, kafka, elastic, escrow, connect):
    connect(way)
    elastic.create({"n": "integer"})
    # Several MiB, so that escrow has to wake the fetchers on the way.
    kafka.send_all((f"k{n}", {"n": n, "text": "x" * 2000}) for n in range(2000))
    kafka.send("bad", {"n": "x"})

    results = [escrow.run("check", "--connect"), escrow.run_once(expect=1)]
    elastic.call("PUT", f"/{elastic.index}/_mapping",
                 {"properties": {"n": {"type": "integer", "ignore_malformed": True}}})
    results.append(escrow.run("replay", "--held"))
    elastic.delete("k7")

    assert verify(escrow, "--against", "kafka") == [("missing", "k7")]
    assert escrow.counts() == {"read": 2001, "acked": 2001}
    assert "-secret" not in str(results)


@pytest.mark.parametrize("way", WORKING)
def test_a_wrong_password_is_named_and_never_printed(way, kafka, elastic, escrow, connect):
    properties = connect(way)
    elastic.create({"n": "integer"})
    kafka.send("bad", {"n": "x"})
    escrow.run_once(expect=1)
    properties["sasl.password"] = "wrong-secret"
    escrow.config["elastic"]["give_up"] = "2s"

    for command in (["run", "--once"], ["check", "--connect"], ["replay", "--held"],
                    ["verify", "main", "--against", "kafka"]):
        result = escrow.run(*command, expect=2)

        assert "sasl.password" in result.stderr.splitlines()[-1] + result.stdout, result
        assert "wrong-secret" not in str(result)
    assert escrow.held_classes() == {"bad": "mapping"}


def test_scram_gets_in_or_names_the_library_that_it_needs(kafka, escrow, connect):
    connect("SCRAM-SHA-512")

    result = escrow.run("check", "--connect", expect=0 if CAN_SCRAM else 2)

    assert ("needs librdkafka 2.6.1" in result.stderr) != CAN_SCRAM


def test_a_daemon_with_a_wrong_password_says_so_and_shows_no_secret(kafka, escrow, connect):
    connect("PLAIN")["sasl.password"] = "wrong-secret"
    escrow.start()

    escrow.wait_for_log("Authentication failed")
    escrow.wait_until(lambda: "sasl.password" in escrow.status()["flows"][0].get("trouble", ""))

    assert "wrong-secret" not in escrow.log + str(escrow.status())


@pytest.mark.parametrize("removed, cause", [
    (["ssl.ca.location"], "ssl.ca.location"),
    (["ssl.certificate.location", "ssl.key.location"], "bad certificate|certificate required"),
], ids=["unknown_ca", "no_client_certificate"])
def test_a_failed_handshake_is_named(removed, cause, kafka, elastic, escrow, connect):
    properties = connect("certificate")
    for name in removed:
        del properties[name]
    escrow.config["elastic"]["give_up"] = "2s"
    kafka.produce("a")

    assert re.search(cause, escrow.run_once(expect=2).stderr.splitlines()[-1])

    assert not elastic.sent()


@pytest.mark.parametrize("name, value, says", [
    ("group.protocol", "consumer", "only the classic protocol"),
    ("sasl.mechanisms", "AWS_MSK_IAM", "use SCRAM or a certificate"),
    ("sasl.mechanism", "OAUTHBEARER", "needs sasl.oauthbearer.method")])
def test_check_says_why_a_way_in_cannot_work(kafka, escrow, name, value, says):
    escrow.flow["kafka"]["properties"] = {name: value}
    assert says in escrow.run("check", expect=2).stderr


def test_oauthbearer_gets_its_tokens_by_oidc_or_check_says_why_not(kafka, elastic, escrow, connect):
    def part(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    claims = {"sub": "escrow", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
    token = Response.of({"access_token": f"{part({'alg': 'none'})}.{part(claims)}."})
    elastic.intercept(lambda *_: token, when=lambda request: request.path == "/token")
    properties = connect("PLAIN")
    del properties["sasl.username"], properties["sasl.password"]
    properties |= {"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc",
                   "sasl.oauthbearer.client.id": "escrow",
                   "sasl.oauthbearer.client.secret": "oidc-secret",
                   "sasl.oauthbearer.token.endpoint.url": elastic.url + "/token"}
    checked = escrow.run("check", "--connect", expect=(0, 2))
    if checked.code:
        assert "was built without OIDC" in checked.stderr
        return
    kafka.produce("a")
    results = [checked, escrow.run_once()]
    assert elastic.ids() == ["a"] and verify(escrow, "--against", "kafka") == []
    assert "-secret" not in str(results)
