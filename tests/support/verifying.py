"""What the scenarios of verify and replay share."""
import json


def findings(result):
    """The (kind, ID) of each line that verify printed, sorted."""
    return sorted(tuple(line.split("\t")[:2]) for line in result.stdout.split("\n") if line)


def verify(escrow, *flags, expect=(0, 1)):
    """Verifies the flow "main", and returns its findings."""
    __tracebackhide__ = True
    result = escrow.run("verify", "main", *flags, expect=expect)
    if result.code < 2 and "--repair" not in flags:
        assert result.code == bool(result.stdout), result
    return findings(result)


def report(escrow, *flags, expect=(0, 1)):
    __tracebackhide__ = True
    return escrow.run("verify", "main", "--json", *flags, expect=expect).json()


def bulk(elastic, actions, index=None):
    """Writes behind escrow's back. An action is (metadata, document); None deletes."""
    lines = [line for meta, doc in actions
             for line in ([{"delete": meta}] if doc is None else [{"index": meta}, doc])]
    body = "".join(json.dumps(line) + "\n" for line in lines)
    assert not elastic.call("POST", f"/{index or elastic.index}/_bulk", body)["errors"]


def put_versions(elastic, versions):
    """Stores a document under each ID, at that version."""
    bulk(elastic, (({"_id": str(id), "version": version, "version_type": "external_gte"}, {"n": 1})
                   for id, version in versions.items()))


def open_scrolls(elastic):
    stats = elastic.call("GET", f"/{elastic.index}/_stats/search")
    return stats["_all"]["total"]["search"]["scroll_current"]


def is_scroll(request):
    return request.path == "/_search/scroll" and request.method == "POST"


def doubts(escrow):
    """The names of the doubts that status shows, sorted."""
    return sorted({doubt["doubt"] for doubt in escrow.status()["flows"][0]["doubts"]})
