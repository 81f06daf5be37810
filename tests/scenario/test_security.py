"""Ways of proving to the cluster who escrow is."""
import base64
import ssl
import subprocess

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.relay import Response, error


def admit(elastic, allowed):
    def guard(request, forward):
        return forward(request) if allowed(request) else Response.of({"error": error(403)}, 403)
    elastic.intercept(guard, when=lambda request: True)


def header(request, name):
    return {key.lower(): value for key, value in request.headers.items()}.get(name)


def signed_by(request, elastic, credentials):
    """Whether AWS's own signer arrives at the request's signature."""
    sent = header(request, "authorization") or ""
    names = sent.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    if credentials.access_key not in sent or header(request, "x-amz-security-token") != \
            credentials.token:
        return False
    again = AWSRequest(request.method, elastic.url + request.path, data=request.body,
                       params=request.query,
                       headers={name: header(request, name) for name in names})
    again.context["timestamp"] = header(request, "x-amz-date")
    signer = SigV4Auth(credentials, "es", "eu-west-1")
    text = signer.string_to_sign(again, signer.canonical_request(again))
    return sent.endswith("Signature=" + signer.signature(text, again))


def test_a_bearer_token_is_read_again_when_its_file_changes(kafka, elastic, escrow):
    tokens = ["first-secret"]
    admit(elastic, lambda request: header(request, "authorization") == f"Bearer {tokens[0]}")
    escrow.write("token", "\ufefffirst-secret\r\n")
    escrow.config["elastic"]["token_file"] = "token"
    escrow.start()
    kafka.produce("a")
    escrow.wait_for(acked=1)

    tokens[0] = "second-secret"
    escrow.write("token", "second-secret\n")
    kafka.produce("b")

    escrow.wait_for(acked=2, held=0)
    assert "-secret" not in escrow.log


def test_sigv4_with_keys_from_the_environment(kafka, elastic, escrow):
    keys = Credentials("AKIDEXAMPLE", "not/a+real=key", "session/token==")
    admit(elastic, lambda request: signed_by(request, elastic, keys))
    escrow.env.update(AWS_ACCESS_KEY_ID=keys.access_key, AWS_SECRET_ACCESS_KEY=keys.secret_key,
                      AWS_SESSION_TOKEN=keys.token)
    escrow.config["elastic"].update(aws_region="eu-west-1", give_up="3s")
    kafka.produce("a", "b")

    assert "privilege" not in escrow.run_once().stderr

    assert elastic.ids() == ["a", "b"]


def test_sigv4_follows_a_rotating_credentials_file(kafka, elastic, escrow):
    def rotate(keys):
        current[:] = [keys]
        escrow.write("aws", f"[default]\r\naws_access_key_id=other\r\n\r\n[ship]\r\n"
                     f"aws_access_key_id = {keys.access_key}\r\n"
                     f"aws_secret_access_key = {keys.secret_key}\r\n")

    current = []
    rotate(Credentials("AKIDONE", "secret-one"))
    admit(elastic, lambda request: signed_by(request, elastic, current[0]))
    escrow.config["elastic"].update(aws_region="eu-west-1", aws_credentials_file="aws",
                                    aws_profile="ship")
    escrow.start()
    kafka.produce("a")
    escrow.wait_for(acked=1)

    rotate(Credentials("AKIDTWO", "secret-two"))
    kafka.produce("b")

    escrow.wait_for(acked=2, held=0)
    assert "secret-" not in escrow.log


def test_a_client_certificate_is_shown_to_a_cluster_that_demands_one(kafka, elastic, escrow):
    for name in ("server", "client"):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-subj", f"/CN={name}",
                        "-addext", "subjectAltName=IP:127.0.0.1", "-passout", "pass:open-sesame",
                        "-keyout", f"{name}.key", "-out", f"{name}.pem"],
                       cwd=escrow.folder, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=escrow.folder / "client.pem")
    tls.load_cert_chain(escrow.folder / "server.pem", escrow.folder / "server.key", "open-sesame")
    tls.verify_mode = ssl.CERT_REQUIRED
    escrow.config["elastic"].update(urls=[elastic.add_node(tls).url], ca_file="server.pem")
    kafka.produce("a")
    escrow.run("check", "--connect", expect=2)

    escrow.config["elastic"].update(cert_file="client.pem", key_file="client.key",
                                    key_password="open-sesame")
    escrow.run_once()

    assert elastic.ids() == ["a"]


@pytest.mark.parametrize("text", ["localhost:{port}$es$kibana", "localhost$es:{port}$kibana"])
def test_a_cloud_id_names_the_clusters_url(kafka, elastic, escrow, text):
    port = elastic.url.rpartition(":")[2]
    encoded = base64.b64encode(text.format(port=port).encode()).decode()
    escrow.config["elastic"] = {"cloud_id": f"shop:{encoded}"}

    # The relay speaks no TLS, so the attempt fails, naming where it went.
    assert f"https://es.localhost:{port}" in escrow.run("check", "--connect", expect=2).stderr


@pytest.mark.parametrize("settings, complaint", [
    ({"urls": None, "cloud_id": "shop:bm9uc2Vuc2U="}, "is not a Cloud ID"),
    ({"token": "a", "api_key": "b"}, "not both"),
    ({"token": "a\r\nX-Other: b"}, "line break"),
    ({"token_file": "absent"}, "cannot open"),
    ({"aws_region": "eu-west-1"}, "AWS_ACCESS_KEY_ID"),
])
def test_a_mistake_in_the_credentials_is_named(kafka, escrow, settings, complaint):
    merged = {**escrow.config["elastic"], **settings}
    escrow.config["elastic"] = {key: value for key, value in merged.items() if value}
    escrow.env["AWS_ACCESS_KEY_ID"] = ""

    assert complaint in escrow.run("check", expect=2).stderr
