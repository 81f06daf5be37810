"""The proxy beside a direct connection and nginx: CPU per item, added latency, throughput."""
import concurrent.futures
import contextlib
import http.client
import random
import socket
import statistics
import subprocess
import time
import urllib.parse
from collections.abc import Iterator, Sequence

from bench_delivery import FIELDS, tweets
from growth import cpu_s, scratch
from harness import Bench, note, table, thousands, unique_name, verdict
from support import wait_until
from support.escrow import Escrow
from support.proxy import LOGSTASH_FILTER, Proxy

ITEMS = 1000
CLIENTS = 2
WARM_TURNS = 2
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

Times = dict[str, list[float]]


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
        times: Times = {name: [] for name in links}
        for body in bodies:
            for name, link in links.items():
                times[name].append(post(link, "/bench/_bulk", body) * 1000)
    cuts = {name: statistics.quantiles(each, n=100) for name, each in times.items()}
    table(f"A bulk of {ITEMS:,} items to the stand-in", ["way", "p50", "p99"],
          [[name, f"{cut[49]:.2f} ms", f"{cut[98]:.2f} ms"] for name, cut in cuts.items()])
    added = cuts["escrow"][98] - cuts["direct"][98]
    return [["added at p99", f"{added:.2f} ms", "at most 2 ms", verdict(added <= 2)]]


def take_turns(bench: Bench, shares: Sequence[Sequence[bytes]], seed: int) -> Times:
    """The seconds of each turn; each way sends half of `shares` into one new index.

    The order within each pair of turns is drawn, since a fixed one falls into step with the
    cluster's refreshes and merges.
    """
    dice = random.Random(seed)
    took: Times = {"direct": [], "escrow": []}
    items = sum(map(len, shares)) // 2 * ITEMS
    with scratch(bench) as own:
        elastic = own.elastic()
        target = f"/{elastic.create(FIELDS)}/_bulk"
        with escrow_proxy(own, elastic.cluster_url, items) as (url, _):
            ways = [("direct", elastic.cluster_url), ("escrow", url)]
            for turn in range(len(shares) // 2):
                for (name, way), share in zip(dice.sample(ways, 2), shares[2 * turn:]):
                    took[name].append(post_all(way, target, share))
    note("OpenSearch: " + ", ".join(f"{name} {sum(each):.2f} s" for name, each in took.items()))
    return {name: each[WARM_TURNS:] for name, each in took.items()}


def usual_share(rounds: Sequence[Times]) -> float:
    """The median over pairs of turns: a flush or a collection stalls one turn, of either way."""
    return statistics.median(direct / ours for took in rounds
                             for direct, ours in zip(took["direct"], took["escrow"]))


def throughput(bench: Bench) -> list[list[str]]:
    turns, length = bench.size(40, 4), 10
    bodies = bulks(2 * (WARM_TURNS + turns) * length)
    shares = [bodies[at:at + length] for at in range(0, len(bodies), length)]
    # The first seconds of a JVM go to compiling.
    take_turns(bench, shares[:len(shares) // 2 & ~1], 0)
    rounds = [take_turns(bench, shares, seed) for seed in range(1, bench.rounds + 1)]
    items = turns * length * ITEMS
    table(f"{items:,} items each to OpenSearch, in {turns} turns",
          ["round", "items per second, direct", "through escrow", "share", "in the median turn"],
          [[number, *(f"{items / sum(each):,.0f}" for each in took.values()),
            f"{sum(took['direct']) / sum(took['escrow']):.1%}", f"{usual_share([took]):.1%}"]
           for number, took in enumerate(rounds, 1)])
    share = usual_share(rounds)
    return [["share of direct throughput, in the median turn", f"{share:.1%}", "at least 95%",
             verdict(share >= 0.95)]]


def run(bench: Bench) -> None:
    table("Targets of the proxy", ["what", "result", "target", ""],
          [*cpu_per_item(bench), *latency(bench), *throughput(bench)])
