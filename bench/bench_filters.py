"""Plain events with two edits: as bundled filters, and as a Lua filter."""
from typing import Any

import peers
from bench_delivery import EVENT_BYTES, tweets
from harness import Bench, Usage, table, throughput_table, verdict

BUNDLED = [("convert", {"field": "retweets", "type": "integer"}), ("uppercase", {"field": "lang"})]
LUA = [("lua", {"source": """
return function(doc)
  doc:set("retweets", tonumber(doc:get("retweets")))
  doc:set("lang", doc:get("lang"):upper())
end
"""})]
PEER = "rsyslog with mmjsonparse, no edit"
TARGETS = {"escrow, convert + uppercase": 5, "escrow, the same edit in a Lua filter": 3}


def run(bench: Bench) -> None:
    events = bench.size(1_000_000, 100_000)
    kafka = bench.topic(tweets(events))

    def escrow(**flow: Any) -> Usage:
        return bench.run_once(bench.escrow(bench.standin.url, kafka, **flow), events)

    bundled, lua = TARGETS
    usages = bench.compare({
        PEER: lambda: peers.rsyslog(bench, kafka, events, parse="$!"),
        "escrow, no filters": escrow,
        bundled: lambda: escrow(filters=BUNDLED),
        lua: lambda: escrow(filters=LUA),
    })
    throughput_table(f"{events:,} events of {EVENT_BYTES} bytes through filters", events, usages)
    ratios = {name: usages[PEER].cpu_s / usages[name].cpu_s for name in TARGETS}
    table("Filters against their targets", ["events per CPU-second", "to rsyslog's", "target", ""],
          [[name, f"{ratios[name]:.1f}x", f"at least {target}x", verdict(ratios[name] >= target)]
           for name, target in TARGETS.items()])
