"""One test's indices on the real cluster, with a relay for escrow to talk to."""
import http.client
import json
import urllib.parse

from support import wait_until
from support.kafka import encode
from support.relay import Relay


def quote(text):
    return urllib.parse.quote(text, safe="")


class Elastic(Relay):
    """The methods here go straight to the cluster, past the relay and its faults.

    `index` does not exist until something creates it. Every index, data stream, template and
    pipeline whose name starts with it is removed after the test.
    """

    def __init__(self, cluster_url, name):
        super().__init__(cluster_url)
        self.index = name
        self._nodes = []
        self._snapshots = []

    def close(self):
        for node in self._nodes:
            node.close()
        super().close()
        for name in self._snapshots:
            self.exchange("DELETE", f"/_snapshot/{self.index}/{name}")
        if self._snapshots:
            self.exchange("DELETE", f"/_snapshot/{self.index}")
        for kind in ("/_data_stream/", "/", "/_index_template/", "/_ingest/pipeline/"):
            self.exchange("DELETE", f"{kind}{self.index}*")

    def add_node(self, tls=None):
        """Another relay to the same cluster, with its own address, log and faults."""
        self._nodes.append(Relay(self.cluster_url, tls))
        return self._nodes[-1]

    def exchange(self, method, path, body=None):
        """Returns the status and bytes of the cluster's answer."""
        link = http.client.HTTPConnection(urllib.parse.urlsplit(self.cluster_url).netloc)
        try:
            link.request(method, path, encode(body), {"Content-Type": "application/json"})
            answer = link.getresponse()
            return answer.status, answer.read()
        finally:
            link.close()

    def call(self, method, path, body=None):
        """Returns the parsed answer, which must be a success."""
        status, answer = self.exchange(method, path, body)
        assert status < 300, f"{method} {path}: {status} {answer[:1000]}"
        return json.loads(answer)

    def create(self, fields=None, suffix="", settings=None, **more):
        """Creates `index` + `suffix` and returns that name. `fields` maps names to types."""
        body = {"settings": {"number_of_replicas": 0, **(settings or {})}, **more}
        if fields:
            body["mappings"] = {"properties": {
                field: {"type": kind} if isinstance(kind, str) else kind
                for field, kind in fields.items()}}
        self.call("PUT", f"/{self.index}{suffix}", body)
        return self.index + suffix

    def set(self, settings, index=None):
        self.call("PUT", f"/{index or self.index}/_settings", settings)

    def snapshot(self, name):
        """Takes a snapshot of `index`, into a repository of the same name."""
        self.call("PUT", f"/_snapshot/{self.index}",
                  {"type": "fs", "settings": {"location": self.index}})
        self._snapshots.append(name)
        taken = self.call("PUT", f"/_snapshot/{self.index}/{name}?wait_for_completion=true",
                          {"indices": self.index, "include_global_state": False})
        assert taken["snapshot"]["state"] == "SUCCESS", taken

    def restore(self, name):
        """Puts `index` back as it was in that snapshot."""
        self.call("POST", f"/{self.index}/_close")
        self.call("POST", f"/_snapshot/{self.index}/{name}/_restore?wait_for_completion=true")

    def pipeline(self, *processors, suffix="", **more):
        """Creates an ingest pipeline and returns its name."""
        self.call("PUT", f"/_ingest/pipeline/{self.index}{suffix}",
                  {"processors": processors, **more})
        return self.index + suffix

    def put(self, id, doc, index=None, **query):
        """Writes a document behind escrow's back."""
        return self.call("PUT", self._path("_doc", id, index, query), doc)

    def delete(self, id, index=None, **query):
        return self.call("DELETE", self._path("_doc", id, index, query))

    def forget_deletes(self):
        """Returns once an index whose gc_deletes is 0 has forgotten the versions of its deletes."""
        probe = self._path("_doc", "probe", None, {"version_type": "external"})
        self.exchange("DELETE", probe + "&version=2")

        def forgotten():
            self.call("POST", f"/{self.index}/_refresh")
            return self.exchange("DELETE", probe + "&version=1")[0] == 404
        wait_until(forgotten, what="the cluster to forget")

    def hit(self, id, index=None, **query):
        """The document with its `_version` and `_seq_no`, or None. Needs no refresh."""
        answer = self._read("_doc", id, index, query)
        return answer and json.loads(answer)

    def get(self, id, index=None, **query):
        """The document, or None."""
        answer = self.raw(id, index, **query)
        return answer and json.loads(answer)

    def raw(self, id, index=None, **query):
        """The document's stored bytes, or None."""
        return self._read("_source", id, index, query)

    def wait_for(self, *ids, index=None, timeout=30):
        __tracebackhide__ = True
        for id in ids:
            wait_until(lambda: self.hit(id, index), timeout, f"document {id!r}")

    def hits(self, index=None):
        """Refreshes, then yields every document with its `_version`."""
        index = index or self.index
        if self.exchange("POST", f"/{index}/_refresh")[0] == 404:
            return
        page = self.call("POST", f"/{index}/_search?scroll=1m&allow_partial_search_results=false",
                         {"size": 5000, "sort": ["_doc"], "version": True})
        while page["hits"]["hits"]:
            yield from page["hits"]["hits"]
            page = self.call("POST", "/_search/scroll",
                             {"scroll": "1m", "scroll_id": page["_scroll_id"]})
        if "_scroll_id" in page:
            self.exchange("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]})

    def docs(self, index=None):
        """Every document, by ID."""
        return {hit["_id"]: hit["_source"] for hit in self.hits(index)}

    def count(self, index=None):
        self.call("POST", f"/{index or self.index}/_refresh")
        return self.call("GET", f"/{index or self.index}/_count")["count"]

    def ids(self, index=None):
        return sorted(hit["_id"] for hit in self.hits(index))

    def _path(self, api, id, index, query):
        return f"/{index or self.index}/{api}/{quote(id)}?{urllib.parse.urlencode(query)}"

    def _read(self, api, id, index, query):
        # 503: the index is being created, and its shard has not started yet.
        status, answer = wait_until(lambda: (got := self.exchange(
            "GET", self._path(api, id, index, query)))[0] != 503 and got, what="a started shard")
        assert status in (200, 404), answer
        return answer if status == 200 else None
