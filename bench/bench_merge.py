"""Merged writes, beside the same updates sent straight to the cluster."""
import concurrent.futures
import json
import time
from typing import Any

from harness import Bench, Usage, table, thousands, verdict

REQUEST_ITEMS = 5000


def run(bench: Bench) -> None:
    count = bench.size(200_000, 20_000)
    records = [(str(n), {"price": n % 1000}) for n in range(count)]

    def update_all(elastic: Any, docs: list[tuple[str, dict[str, Any]]]) -> Usage:
        bodies = ["".join(json.dumps({"update": {"_id": id}}) + "\n" +
                          json.dumps({"doc": doc, "doc_as_upsert": True}) + "\n"
                          for id, doc in docs[at:at + REQUEST_ITEMS])
                  for at in range(0, count, REQUEST_ITEMS)]
        began, path = time.monotonic(), f"/{elastic.index}/_bulk?filter_path=errors"
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            if any(pool.map(lambda body: elastic.call("POST", path, body)["errors"], bodies)):
                raise RuntimeError("the cluster refused an update")
        return Usage(time.monotonic() - began, 0, 0)

    def filled() -> Any:
        elastic = bench.elastic()
        elastic.create({"title": "text", "price": "long"})
        update_all(elastic, [(id, {"title": f"product {id}"}) for id, _ in records])
        elastic.count()
        return elastic

    def merge(has_run: bool) -> Usage:
        elastic, kafka = filled(), bench.topic()
        escrow = bench.escrow(elastic.cluster_url, kafka, index=elastic.index, write="merge")
        if has_run:
            escrow.run_once()
        kafka.send_all(records)
        return bench.run_once(escrow, count)
    usages = bench.compare({"straight to `_bulk`": lambda: update_all(filled(), records),
                            "escrow": lambda: merge(True),
                            "escrow, in the flow's first run": lambda: merge(False)})
    shares = [usages["straight to `_bulk`"].wall_s / usage.wall_s for usage in usages.values()]
    table(f"{count:,} updates of stored documents in OpenSearch",
          ["sent", "a second", "share", "target"],
          [[name, thousands(count / usage.wall_s), f"{share:.0%}",
            f"80%, {verdict(share >= 0.8)}" if "escrow" in name else ""]
           for (name, usage), share in zip(usages.items(), shares)])
