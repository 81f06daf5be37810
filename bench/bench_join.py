"""verify's join against GNU sort and join: two unsorted files of IDs and versions, in 256 MiB."""
import os
import subprocess

from harness import Bench, Usage, measure, mebibytes, table, verdict

# The whole line is the key, which is the least work that finds the same differences.
SORT_AND_JOIN = """export LC_ALL=C
sort -S256M -o "$1.sorted" "$1" && sort -S256M -o "$2.sorted" "$2" &&
join -t '' -v1 -v2 "$1.sorted" "$2.sorted"
"""


def run(bench: Bench) -> None:
    count = bench.size(61_500_000, 2_000_000)
    pairs = bench.program("bench/pairs")
    left, right, output = (bench.folder / name for name in ("left", "right", "output"))
    for side in left, right:
        with side.open("wb") as file:
            subprocess.run([pairs, "write", str(count), side.name], stdout=file, check=True)
    os.sync()
    each = count // 100_000
    here = ["env", f"TMPDIR={bench.folder}"]

    def ours() -> Usage:
        usage = measure([*here, pairs, "join", left, right, "256"], stdout=output)
        if output.read_text().split() != [str(each)] * 3:
            raise RuntimeError(f"{each} of each kind were planted, not {output.read_text()}")
        return usage

    def theirs() -> Usage:
        usage = measure([*here, "sh", "-c", SORT_AND_JOIN, "sh", left, right], stdout=output)
        if len(output.read_text().splitlines()) != 4 * each:
            raise RuntimeError("sort and join found something else")
        return usage

    usages = bench.compare({"escrow": ours, "GNU sort -S256M and join": theirs})
    escrow, gnu = usages.values()
    table(f"Comparing {count:,} pairs a side", ["", "wall", "CPU", "peak memory"],
          [[name, f"{usage.wall_s:.1f} s", f"{usage.cpu_s:.1f} s", mebibytes(usage.peak_bytes)]
           for name, usage in usages.items()])
    ratio = gnu.wall_s / escrow.wall_s
    print(f"{ratio:.1f}x as fast; the target of 3x is {verdict(ratio >= 3)}.\n")
