"""A three-node OpenSearch cluster of one's own, whose nodes can be killed."""
import json
import urllib.request

from support import wait_until
from support.servers import Servers

NODES = ("node1", "node2", "node3")
INGEST_NODES = NODES[:2]
# For a short life the optimising compiler costs more CPU than it saves.
SHORT_LIVED = {"OPENSEARCH_JAVA_OPTS": "-XX:TieredStopAtLevel=1"}


class Cluster:
    """A context manager. `urls` has each node's address by its name."""

    def __init__(self, **env):
        self._servers = Servers(**env)
        self._down = set()
        self.urls = {}

    def __enter__(self):
        try:
            self.urls = dict(zip(NODES, self._servers.start_all(*NODES)))
            # Shards move only when a test moves them, or a node is lost.
            self.call("PUT", "/_cluster/settings",
                      {"persistent": {"cluster.routing.rebalance.enable": "none"}})
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure):
        self._servers.kill(*NODES)
        self._servers.__exit__(*failure)

    @property
    def url(self):
        """That of a node that is up."""
        return next(url for node, url in self.urls.items() if node not in self._down)

    def call(self, method, path, body=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(),
                                         {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def kill(self, node):
        self._down.add(node)
        self._servers.kill(node)

    def revive(self):
        """Starts the nodes that were killed."""
        if self._down:
            self._servers.start_all(*self._down)
            self._down.clear()

    def primaries(self, index):
        """The name of each shard's primary node, by shard."""
        return {int(copy["shard"]): copy["node"]
                for copy in self.call("GET", f"/_cat/shards/{index}?format=json")
                if copy["prirep"] == "p"}

    def shard_of(self, index, routing):
        answer = self.call("GET", f"/{index}/_search_shards?routing={routing}")
        return answer["shards"][0][0]["shard"]

    def move(self, index, shard, node):
        """Moves a primary that has no replica, and returns once it has arrived."""
        self.call("POST", "/_cluster/reroute", {"commands": [{"move": {
            "index": index, "shard": shard, "from_node": self.primaries(index)[shard],
            "to_node": node}}]})
        wait_until(lambda: self.primaries(index)[shard] == node, 60, "the shard to move")

    def wait_for(self, index, status="green", timeout=120):
        """Waits until the index has that health, with the dead nodes known to be gone."""
        def reached():
            health = self.call("GET", f"/_cluster/health/{index}")
            return (health["status"], health["number_of_nodes"]) == \
                (status, len(NODES) - len(self._down))
        wait_until(reached, timeout, f"{index} to be {status}")
