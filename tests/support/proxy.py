"""A client of escrow's proxy."""
import http.client
import json
import urllib.parse

from support.relay import Response

LOGSTASH_FILTER = "filter_path=errors,items.*.error,items.*.status"


def ndjson(*lines):
    """Each line is bytes, text or a value."""
    return b"".join((line if isinstance(line, bytes) else
                     (line if isinstance(line, str) else json.dumps(line)).encode()) + b"\n"
                    for line in lines)


def action(op, id=None, **more):
    return {op: {**({} if id is None else {"_id": id}), **more}}


def items_of(response):
    assert response.status == 200, response
    return [next(iter(item.values())) for item in response.json()["items"]]


def statuses(response):
    return [item["status"] for item in items_of(response)]


class Proxy:
    """Makes `escrow` a proxy with no flows, and starts it on first use. Edit `options` before."""

    def __init__(self, escrow, index):
        self.escrow = escrow
        self.index = index
        self.headers = {}
        self.tls = None
        self.options = escrow.config["proxy"] = {"listen": "127.0.0.1:0"}
        del escrow.config["flows"]

    @property
    def url(self):
        if not self.escrow.daemon or not self.escrow.daemon.alive:
            self.escrow.start()
        return self.escrow.wait_for_log(r"the proxy listens on (\S+)")[1]

    def connect(self):
        address = urllib.parse.urlsplit(self.url).netloc
        if self.tls:
            return http.client.HTTPSConnection(address, timeout=30, context=self.tls)
        return http.client.HTTPConnection(address, timeout=30)

    def send(self, method, target, body=None, headers=None, link=None):
        """A body that is an iterator is sent in chunks."""
        own = link or self.connect()
        try:
            own.request(method, target, json.dumps(body) if isinstance(body, dict) else body,
                        {"Content-Type": "application/json", **self.headers, **(headers or {})})
            answer = own.getresponse()
            return Response(answer.status, answer.read(), answer.headers)
        finally:
            if not link:
                own.close()

    def bulk(self, *lines, query=""):
        return self.send("POST", f"/{self.index}/_bulk{query and '?'}{query}", ndjson(*lines),
                         {"Content-Type": "application/x-ndjson"})

    def show(self, id):
        return self.escrow.show(id, self.index)

    def replay(self, *arguments, expect=0):
        """The counts of `replay --held` that are not zero."""
        counts = self.escrow.run("replay", "--held", "--json", *arguments, expect=expect).json()
        return {name: count for name, count in counts.items() if count}
