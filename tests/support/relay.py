"""An HTTP relay in front of the real cluster, for the faults that it will not make on demand.

A fault is a function (request, forward) -> Response. It may answer by itself, call
`forward(request)` and edit the result, or return None to cut the connection.
"""
import base64
import contextlib
import dataclasses
import functools
import gzip
import http.client
import http.server
import json
import math
import socket
import threading
import time
import urllib.parse

from support import wait_until

ERROR_TYPES = {
    400: "mapper_parsing_exception", 401: "security_exception", 403: "security_exception",
    404: "index_not_found_exception", 409: "version_conflict_engine_exception",
    429: "es_rejected_execution_exception", 503: "unavailable_shards_exception",
}
NOT_RELAYED = {"connection", "content-length", "content-encoding", "accept-encoding", "expect",
               "transfer-encoding", "host", "date", "server"}


@dataclasses.dataclass
class Item:
    """One action of a bulk request. `source` is its body line, or None for a delete."""
    action: str
    meta: dict
    line: bytes
    source: bytes | None

    @property
    def id(self):
        return self.meta.get("_id")

    @property
    def version(self):
        return self.meta.get("version")

    @property
    def doc(self):
        return json.loads(self.source)


@dataclasses.dataclass
class Request:
    """`body` is without its gzip, if `headers` says that it had any. `at` is monotonic time."""
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes
    at: float

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2]))

    @property
    def is_bulk(self):
        return self.path.endswith("/_bulk")

    @functools.cached_property
    def items(self):
        """The items of a bulk request, as far as its action lines can be read."""
        items = []
        lines = iter(self.body.split(b"\n"))
        with contextlib.suppress(ValueError, AttributeError):
            for line in lines:
                if line.strip():
                    (action, meta), = json.loads(line).items()
                    source = None if action == "delete" else next(lines, b"")
                    items.append(Item(action, dict(meta.items()), line, source))
        return items

    def with_items(self, items):
        lines = (line for item in items for line in (item.line, item.source) if line is not None)
        return dataclasses.replace(self, body=b"\n".join(lines) + b"\n")


@dataclasses.dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict = dataclasses.field(default_factory=lambda: {"Content-Type": "application/json"})

    @classmethod
    def of(cls, value, status=200):
        return cls(status, json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())

    def json(self):
        return json.loads(self.body)


def error(status, type=None, reason="injected by the relay", **more):
    return {"type": type or ERROR_TYPES.get(status, "exception"), "reason": reason, **more}


class Gate:
    """A bulk request that the relay keeps waiting."""

    def __init__(self):
        self.request = None
        self._released = threading.Event()
        self._done = threading.Event()

    def wait(self):
        """Returns the request once it has come."""
        return wait_until(lambda: self.request, what="a request to reach the gate")

    def release(self):
        """Lets the request go on, and returns once the cluster has applied it."""
        self.wait()
        self._released.set()
        wait_until(self._done.is_set, what="the cluster to apply the request")


class Relay:
    """Listens at `url`. `log` has every request that came, whatever then became of it."""

    def __init__(self, cluster_url, tls=None):
        self.cluster_url = cluster_url
        self.log = []
        self.recording = True
        self._tls = tls
        self._faults = []
        self._gates = []
        self._lock = threading.Lock()
        self._server = None
        # Bound but never listening: while the relay is down, nobody else can take its port.
        self._anchor = socket.socket()
        self._anchor.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._anchor.bind(("127.0.0.1", 0))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._anchor.getsockname()[1]}"
        self.come_back()

    def close(self):
        self.go_down()
        self._anchor.close()
        for gate in self._gates:
            gate._released.set()

    @property
    def bulks(self):
        return [request for request in self.log if request.is_bulk]

    @property
    def requests(self):
        """The IDs in each bulk request."""
        return [[item.id for item in bulk.items] for bulk in self.bulks]

    def sent(self, id=None):
        """Every item that came, or those with this ID."""
        return [item for bulk in self.bulks for item in bulk.items if id in (None, item.id)]

    def intercept(self, fault, when=lambda request: request.is_bulk, times=math.inf):
        """Gives `fault` the next `times` requests that `when` picks. Earlier faults come first."""
        def limited(request, forward):
            nonlocal times
            with self._lock:
                chosen = times > 0 and bool(when(request))
                times -= chosen
            return fault(request, forward) if chosen else forward(request)
        self._faults.append(limited)

    def mend(self):
        """Takes away every fault."""
        self._faults = []

    def answer(self, which, status, times=math.inf, **cause):
        """Fails items without applying them. `which` is an ID, or a function of an Item.

        `cause` may give the error's type, reason and caused_by.
        """
        picks = which if callable(which) else lambda item: item.id == which

        def take(item):
            nonlocal times
            chosen = times > 0 and bool(picks(item))
            times -= chosen
            return chosen

        def failed(item, request):
            index = item.meta.get("_index", request.path.split("/")[1])
            return {item.action: {"_index": index, "_id": item.id, "status": status,
                                  "error": error(status, **cause)}}

        def fault(request, forward):
            with self._lock:
                chosen = [take(item) for item in request.items]
            if not any(chosen):
                return forward(request)
            answers = iter(())
            if rest := [item for item, fails in zip(request.items, chosen) if not fails]:
                response = forward(request.with_items(rest))
                if response is None or response.status != 200:
                    return response
                answers = iter(response.json()["items"])
            return Response.of({"took": 1, "errors": True, "items": [
                failed(item, request) if fails else next(answers)
                for item, fails in zip(request.items, chosen)]})

        self.intercept(fault)

    def answer_once(self, which, status, **cause):
        self.answer(which, status, times=1, **cause)

    def refuse(self, status, times=math.inf, **cause):
        """Fails whole bulk requests without applying them."""
        refusal = Response.of({"error": error(status, **cause), "status": status}, status)
        self.intercept(lambda request, forward: refusal, times=times)

    def edit_answer(self, edit, **choice):
        """Lets `edit` change the parsed answer in place. Takes `when` and `times`."""
        def fault(request, forward):
            response = forward(request)
            answer = response.json()
            edit(answer)
            return Response.of(answer, response.status)
        self.intercept(fault, **choice)

    def lose_answer(self, times=1):
        """Applies the request, then cuts the connection."""
        def fault(request, forward):
            forward(request)
        self.intercept(fault, times=times)

    def delay_answer(self):
        """Applies the next bulk request, and keeps its answer until the gate is released."""
        def fault(gate, request, forward):
            response = forward(request)
            gate._done.set()
            gate.request = request
            gate._released.wait()
            return response
        return self._gate(fault)

    def apply_late(self):
        """Cuts off the next bulk request's client, and applies it once the gate is released."""
        def apply(gate, request):
            gate._released.wait()
            if self._server:
                self._ask_cluster(request)
            gate._done.set()

        def fault(gate, request, forward):
            gate.request = request
            threading.Thread(target=apply, args=(gate, request), daemon=True).start()
        return self._gate(fault)

    def limit_bytes(self, limit):
        """Answers as a cluster whose http.max_content_length is `limit`."""
        self.intercept(lambda request, forward: Response(413),
                       when=lambda request: len(request.body) > limit)

    def demand(self, user=None, password=None, api_key=None):
        """Answers 401 to any request without these credentials."""
        basic = base64.b64encode(f"{user}:{password}".encode()).decode()
        wanted = f"ApiKey {api_key}" if api_key else f"Basic {basic}"
        refusal = Response.of({"error": error(401, reason="unable to authenticate"),
                               "status": 401}, 401)
        self.intercept(lambda request, forward: refusal,
                       when=lambda request: request.headers["Authorization"] != wanted)

    def go_down(self):
        """Cuts every connection and refuses new ones."""
        server, self._server = self._server, None
        if server:
            server.stop()

    def come_back(self):
        self._server = self._server or Server(self._anchor.getsockname(), self._serve, self._tls)

    def _gate(self, fault):
        gate = Gate()
        self._gates.append(gate)
        self.intercept(functools.partial(fault, gate), times=1)
        return gate

    def _serve(self, request):
        if self.recording:
            self.log.append(request)
        forward = self._ask_cluster
        for fault in reversed(self._faults):
            forward = functools.partial(fault, forward=forward)
        return forward(request)

    def _ask_cluster(self, request):
        link = http.client.HTTPConnection(urllib.parse.urlsplit(self.cluster_url).netloc)
        try:
            link.request(request.method, request.target, request.body or None,
                         relayed(request.headers))
            answer = link.getresponse()
            return Response(answer.status, answer.read(), relayed(answer.headers))
        except (OSError, http.client.HTTPException):
            return None
        finally:
            link.close()


def relayed(headers):
    return {name: value for name, value in headers.items() if name.lower() not in NOT_RELAYED}


class Server(http.server.ThreadingHTTPServer):
    allow_reuse_port = True
    request_queue_size = 128

    def __init__(self, address, serve, tls):
        super().__init__(address, Handler)
        self.serve, self.tls, self.links = serve, tls, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_request(self):
        link, peer = super().get_request()
        if self.tls:
            link = self.tls.wrap_socket(link, server_side=True, do_handshake_on_connect=False)
        self.links.append(link)
        return link, peer

    def stop(self):
        self.shutdown()
        self.server_close()
        for link in self.links:
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Clients are killed and certificates are refused on purpose.
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def relay(self):
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length)
        response = None
        if len(body) == length:
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            response = self.server.serve(
                Request(self.command, self.path, self.headers, body, time.monotonic()))
        if response is None:
            self.close_connection = True
            return
        body = response.body
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        if body and "gzip" in (self.headers["Accept-Encoding"] or ""):
            body = gzip.compress(body, 1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = relay
