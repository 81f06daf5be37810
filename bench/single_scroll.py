"""single_scroll.py URL INDEX [--print]: the usual way to read an index's IDs and versions."""
import http.client
import json
import re
import sys
import urllib.parse

QUERY = "?scroll=5m&filter_path=_scroll_id,hits.hits._id,hits.hits._version"
HIT = re.compile(rb'"_id":"([^"]*)","_version":(\d+)')
SCROLL_ID = re.compile(rb'"_scroll_id":"([^"]*)')


def main(url: str, index: str, *flags: str) -> None:
    link = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)

    def ask(method: str, path: str, body: object) -> bytes:
        link.request(method, path, json.dumps(body), {"Content-Type": "application/json"})
        return link.getresponse().read()

    page = ask("POST", f"/{index}/_search{QUERY}",
               {"size": 10000, "sort": ["_doc"], "version": True, "_source": False})
    while True:
        if not (found := SCROLL_ID.search(page)):
            sys.exit(page.decode())
        scroll = {"scroll_id": found[1].decode()}
        if not HIT.search(page):
            break
        if flags:
            sys.stdout.buffer.write(b"\n".join(map(b"\t".join, HIT.findall(page))) + b"\n")
        page = ask("POST", f"/_search/scroll{QUERY}", scroll)
    ask("DELETE", "/_search/scroll", scroll)


if __name__ == "__main__":
    main(*sys.argv[1:])
