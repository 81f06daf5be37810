"""The proxy beside a direct connection and nginx: CPU per item, added latency, throughput."""
import concurrent.futures
import contextlib
import http.client
import socket
import statistics
import subprocess
import time
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench_delivery import FIELDS, tweets
from harness import Bench, note, table, thousands, unique_name, verdict
from support import wait_until
from support.escrow import Escrow
from support.proxy import LOGSTASH_FILTER, Proxy

ITEMS = 1000
CLIENTS = 2
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    upstream cluster {{ server {cluster}; keepalive 8; keepalive_requests 1000000; }}
    server {{
        listen 127.0.0.1:{port};
        keepalive_requests 1000000; client_max_body_size 100m; client_body_buffer_size 1m;
        location / {{
            proxy_pass http://cluster; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_buffer_size 256k; proxy_buffers 8 256k; proxy_busy_buffers_size 512k;
        }}
    }}
}}
"""


def bulks(count: int, with_ids: bool = True) -> list[bytes]:
    lines = [(b'{"index":{"_id":"%s"}}\n' % key if with_ids else b'{"index":{}}\n') + value + b"\n"
             for key, value in tweets(count * ITEMS)]
    return [b"".join(lines[at:at + ITEMS]) for at in range(0, len(lines), ITEMS)]


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)


def post(link: http.client.HTTPConnection, target: str, body: bytes) -> float:
    """Gives the seconds that it took."""
    began = time.perf_counter()
    link.request("POST", target, body, {"Content-Type": "application/x-ndjson"})
    answer = link.getresponse().read()
    took = time.perf_counter() - began
    if b'"errors":false' not in answer[:100]:
        raise RuntimeError(f"a bulk failed: {answer[:500]!r}")
    return took


def post_all(url: str, target: str, bodies: Sequence[bytes]) -> float:
    """Gives the seconds that CLIENTS clients took together."""
    def client(which: int) -> None:
        with contextlib.closing(connect(url)) as link:
            for body in bodies[which::CLIENTS]:
                post(link, target, body)
    began = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    return time.perf_counter() - began


def cpu_s(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


@contextlib.contextmanager
def escrow_proxy(bench: Bench, cluster: str, items: int) -> Iterator[tuple[str, int]]:
    """Its URL and process. Afterwards its ledger must have acknowledged `items`."""
    escrow = Escrow(bench.folder / unique_name(), {"elastic": {"urls": [cluster]}, "flows": []})
    with contextlib.closing(escrow):
        url = Proxy(escrow, "bench").url
        yield url, escrow.daemon.pid
        if (counts := escrow.counts()) != {"read": items, "acked": items}:
            raise RuntimeError(f"{items} items were to be acked, but status says {counts}")


@contextlib.contextmanager
def nginx(bench: Bench, cluster: str) -> Iterator[tuple[str, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config = bench.folder / "nginx.conf"
    config.write_text(NGINX.format(folder=bench.folder, port=port,
                                   cluster=urllib.parse.urlsplit(cluster).netloc))

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-c", config]) as process:
        try:
            wait_until(listens)
            yield f"http://127.0.0.1:{port}", process.pid
        finally:
            process.terminate()


def cpu_per_item(bench: Bench) -> list[list[str]]:
    count = bench.size(1000, 100)
    cluster, rows, slowest = bench.standin.url, [], float("inf")
    for name, with_ids, query in [("given IDs, whole answers", True, ""),
                                  ("generated IDs, Logstash's filter_path", False,
                                   f"?{LOGSTASH_FILTER}")]:
        bodies, row = bulks(count, with_ids), [name]
        for peer in "escrow", "nginx":
            rates = []
            for _ in range(bench.rounds):
                with (escrow_proxy(bench, cluster, count * ITEMS) if peer == "escrow"
                      else nginx(bench, cluster)) as (url, pid):
                    before = cpu_s(pid)
                    post_all(url, f"/bench/_bulk{query}", bodies)
                    rates.append(count * ITEMS / (cpu_s(pid) - before))
            rate = statistics.median(rates)
            slowest = min(slowest, rate) if peer == "escrow" else slowest
            row.append(f"{1e6 / rate:.2f} µs ({thousands(rate)} a CPU-second)")
        rows.append(row)
    table(f"CPU per item, {count * ITEMS:,} items to the stand-in",
          ["requests", "escrow", "nginx"], rows)
    return [["items per CPU-second", thousands(slowest), "at least 500k",
             verdict(slowest >= 500_000)]]


def latency(bench: Bench) -> list[list[str]]:
    """One request at a time; the three ways take turns."""
    bodies, cluster = bulks(bench.size(1000, 200)), bench.standin.url
    with escrow_proxy(bench, cluster, len(bodies) * ITEMS) as (ours, _), \
            nginx(bench, cluster) as (theirs, _):
        links = {"direct": connect(cluster), "escrow": connect(ours), "nginx": connect(theirs)}
        times: dict[str, list[float]] = {name: [] for name in links}
        for body in bodies:
            for name, link in links.items():
                times[name].append(post(link, "/bench/_bulk", body) * 1000)
    cuts = {name: statistics.quantiles(each, n=100) for name, each in times.items()}
    table(f"A bulk of {ITEMS:,} items to the stand-in", ["way", "p50", "p99"],
          [[name, f"{cut[49]:.2f} ms", f"{cut[98]:.2f} ms"] for name, cut in cuts.items()])
    added = cuts["escrow"][98] - cuts["direct"][98]
    return [["added at p99", f"{added:.2f} ms", "at most 2 ms", verdict(added <= 2)]]


def throughput(bench: Bench) -> list[list[str]]:
    """Short turns into one index, in alternating order, so that merges and drift touch both."""
    turns, length = bench.size(40, 4), 10
    elastic = bench.elastic()
    target = f"/{elastic.create(FIELDS)}/_bulk"
    bodies = bulks((2 * turns + 2) * length)
    shares = (bodies[at:at + length] for at in range(0, len(bodies), length))
    took = {"direct": 0.0, "escrow": 0.0}
    with escrow_proxy(bench, elastic.cluster_url, (turns + 1) * length * ITEMS) as (url, _):
        ways = [("direct", elastic.cluster_url), ("escrow", url)]
        for _, way in ways:
            post_all(way, target, next(shares))
        for turn in range(turns):
            for name, way in ways[::1 if turn % 2 else -1]:
                took[name] += post_all(way, target, next(shares))
    items = turns * length * ITEMS
    note(f"OpenSearch: {took['direct']:.1f} s directly, {took['escrow']:.1f} s through escrow")
    table(f"{items:,} items each to OpenSearch", ["way", "items per second"],
          [[name, f"{items / seconds:,.0f}"] for name, seconds in took.items()])
    share = took["direct"] / took["escrow"]
    return [["share of direct throughput", f"{share:.0%}", "at least 95%", verdict(share >= 0.95)]]


def run(bench: Bench) -> None:
    table("Targets of the proxy", ["what", "result", "target", ""],
          [*cpu_per_item(bench), *latency(bench), *throughput(bench)])
