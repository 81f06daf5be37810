"""The proxy on requests of unusual shapes, each at a usual size and at ten times that."""
import concurrent.futures
import contextlib
import gzip
import ssl
import subprocess
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bench_delivery import RULE, tweets
from growth import Case, daemon_usage, expect_counts, growth_table
from harness import Bench, Usage, unique_name
from support.escrow import Escrow
from support.proxy import Proxy

Run = Callable[[], Usage]
SMALL = b'{"message":"%s"}' % (b"x" * 86)


def bulks(items: Iterable[tuple[bytes, bytes]], each: int = 1000, indices: int = 1) -> list[bytes]:
    lines = [b'{"index":{"_index":"bench-%d","_id":"%s"}}\n%s\n' % (n % indices, key, value)
             for n, (key, value) in enumerate(items)]
    return [b"".join(lines[at:at + each]) for at in range(0, len(lines), each)]


def numbered(count: int, document: bytes) -> Iterable[tuple[bytes, bytes]]:
    return ((b"%d" % n, document) for n in range(count))


def send_all(proxy: Proxy, bodies: Sequence[bytes], clients: int = 2) -> None:
    def client(link: Any, own: Sequence[bytes]) -> None:
        with contextlib.closing(link):
            for body in own:
                if (answer := proxy.send("POST", "/_bulk", body, link=link)).status != 200:
                    raise RuntimeError(f"a bulk failed: {answer}")
    links = [proxy.connect() for _ in range(clients)]
    with concurrent.futures.ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, links, (bodies[n::clients] for n in range(clients))))


def through(bench: Bench, bodies: Sequence[bytes], clients: int = 2,
            set_up: Callable[[Proxy], object] = lambda proxy: None, **counts: int) -> Run:
    def run() -> Usage:
        escrow = Escrow(bench.folder / unique_name(),
                        {"elastic": {"urls": [bench.standin.url]}, "flows": []})
        with contextlib.closing(escrow):
            set_up(proxy := Proxy(escrow, "bench"))
            proxy.connect().close()
            usage = daemon_usage(escrow, lambda: send_all(proxy, bodies, clients))
            expect_counts(escrow, **counts)
            return usage
    return run


def gzip_and_tls(bench: Bench, count: int) -> Run:
    pem = bench.folder / "proxy.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                    "/CN=proxy", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out",
                    pem], check=True, capture_output=True)

    def set_up(proxy: Proxy) -> None:
        proxy.options.update(cert_file=str(pem), key_file=str(pem))
        proxy.tls = ssl.create_default_context(cafile=pem)
        proxy.headers["Content-Encoding"] = "gzip"
        proxy.escrow.config["elastic"]["gzip"] = True
    return through(bench, [gzip.compress(body, 1) for body in bulks(tweets(count))], set_up=set_up,
                   acked=count)


def one_id_held(bench: Bench, count: int) -> Run:
    return through(bench, bulks((b"one", value) for _, value in tweets(count, bad_every=1)),
                   held=count)


def one_id_updated(bench: Bench, count: int) -> Run:
    """Updates clear only a held change with the same bytes, so each is compared."""
    held = bulks((b"one", value) for _, value in tweets(count // 10, bad_every=1))
    updates = [body.replace(b'{"index":', b'{"update":') for body in bulks(
        (b"one", b'{"doc":{"n":%d}}' % n) for n in range(count))]
    return through(bench, held + updates, 1, held=count // 10, acked=count)


CASES = [
    Case("N documents of 100 bytes", 100_000,
         lambda bench, n: through(bench, bulks(numbered(n, SMALL)), acked=n)),
    Case("one bulk of N of them", 30_000,
         lambda bench, n: through(bench, bulks(numbered(n, SMALL), n), acked=n)),
    Case("N documents of 1 MB", 50, lambda bench, n: through(
        bench, bulks(numbered(5, b'{"text":"%s"}' % (b"word " * 200_000))) * (n // 5), acked=n)),
    Case("N of 400 bytes, with gzip and TLS", 30_000, gzip_and_tls),
    Case("N, half of them held", 20_000, lambda bench, n: through(
        bench, bulks(tweets(n, bad_every=2)), acked=n // 2, held=n // 2)),
    Case("N, half of them mended by a rule", 20_000, lambda bench, n: through(
        bench, bulks(tweets(n, bad_every=2)), set_up=lambda proxy: proxy.escrow.rules(RULE),
        acked=n)),
    Case("N indices, 1,000 documents each", 50, lambda bench, n: through(
        bench, bulks(numbered(1000 * n, SMALL), indices=n), acked=1000 * n)),
    Case("N connections, 40 bulks of 10 each", 25, lambda bench, n: through(
        bench, bulks(numbered(400 * n, SMALL), 10), clients=n, acked=400 * n)),
    Case("N writes of one ID", 50_000,
         lambda bench, n: through(bench, bulks([(b"one", SMALL)] * n), acked=n)),
    Case("N writes of one ID, all held", 2000, one_id_held),
    Case("N updates of an ID with N/10 held", 2000, one_id_updated),
]


def run(bench: Bench) -> None:
    growth_table(bench, "The proxy, to the stand-in", CASES)
