"""Stand-ins on loopback for what the servers depend on. Each ends with its trial."""

from __future__ import annotations

import json
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .checks import Reply
from .harness import Run


@dataclass
class Response:
    body: bytes | Iterator[bytes] = b""
    kind: str = "text/plain"
    status: int = 200
    headers: dict[str, object] = field(default_factory=dict)


class Gauge:
    """Holds each caller for a while, and notes how many it has held at once."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.peak = seconds, 0
        self.arrivals: list[float] = []

    def hold(self) -> None:
        self.arrivals.append(now := time.monotonic())
        self.peak = max(self.peak, sum(at > now - self.seconds for at in self.arrivals))
        time.sleep(self.seconds)


def listen(t: Run, handler: type[socketserver.BaseRequestHandler]) -> int:
    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 1024

        def finish_request(self, *arguments: Any) -> None:
            with suppress(OSError):  # A limit often makes the other side hang up.
                super().finish_request(*arguments)

    server = t.cleanup.enter_context(Server(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
    t.cleanup.callback(server.shutdown)
    return server.server_address[1]


def site(t: Run, answer: Callable[[str, Any], object]) -> str:
    """`answer` gets a path and a JSON body. It gives a `Response`, or a JSON value."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_GET(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(self.path, json.loads(sent) if sent else None)
            if not isinstance(reply, Response):
                reply = Response(json.dumps(reply).encode(), "application/json")
            headers, parts = {"Content-Type": reply.kind}, reply.body
            if isinstance(parts, bytes):
                headers["Content-Length"], parts = str(len(parts)), iter([parts])
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                for part in parts:
                    self.wfile.write(part)

        do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    return f"http://127.0.0.1:{listen(t, Handler)}"


def silence(t: Run) -> Response:
    """Answers only once the trial is over."""
    t.ended.wait()
    return Response(status=503)


def redis(t: Run, answer: Callable[[list[bytes]], bytes | None]) -> int:
    """It shakes hands itself. `answer` gives the reply to other commands, or none."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            while line := self.rfile.readline():
                command = [
                    self.rfile.read(int(self.rfile.readline()[1:]) + 2)[:-2]
                    for _ in range(int(line[1:]))
                ]
                reply = b"+OK\r\n" if command[0] == b"CLIENT" else answer(command)
                self.wfile.write(reply or b"")

    return listen(t, Handler)


def bucket(
    t: Run,
    count: int,
    key: Callable[[int], str],
    get: Callable[[str], Response],
    size: int = 6,
) -> list[str]:
    """The options for a bucket of `count` objects of `size` bytes."""

    def answer(path: str, _: object) -> Response:
        query = parse_qs(urlsplit(path).query)
        if "list-type" not in query:
            reply = get(path)
            reply.headers["ETag"] = '"1"'
            return reply
        first = int(query.get("continuation-token", ["0"])[0])
        end = min(first + 20_000, count)
        listed = "".join(
            f'<Contents><Key>wiki/{key(n)}</Key><ETag>"1"</ETag><Size>{size}</Size></Contents>'
            for n in range(first, end)
        )
        more = f"<NextContinuationToken>{end}</NextContinuationToken>" * (end < count)
        more += f"<IsTruncated>{json.dumps(end < count)}</IsTruncated>"
        text = f"<ListBucketResult><Name>team</Name>{more}{listed}</ListBucketResult>"
        return Response(text.encode(), "application/xml")

    keys = ["wikiaccesskey=reader", "wikisecret=made-up", "wikiregion=us-east-1"]
    return ["wikibucket=team", f"wikiurl={site(t, answer)}", *keys]


def model(t: Run, answer: Callable[[Reply], Reply | Response]) -> str:
    """The option for a model. `answer` gives its message for a request."""

    def complete(_: str, request: Reply) -> object:
        if isinstance(message := answer(request), Response):
            return message
        return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    url = site(t, complete)
    return f"model=(type: openai, model: m, key: made-up, url: '{url}', stream: false, retries: 0)"


def tool(name: str = "echo", **schema: object) -> Reply:
    hints = {"readOnlyHint": True, "idempotentHint": True}
    return {
        "name": name,
        "inputSchema": {"type": "object", **schema},
        "annotations": hints,
    }


def text(content: str) -> Reply:
    return {"content": [{"type": "text", "text": content}]}


def upstream(t: Run, **methods: Callable[[Reply], Reply | Iterator[bytes]]) -> str:
    """The address of an MCP server of 2026-07-28. `tools_call` answers `tools/call`, with
    a result or with the bytes of one."""
    capabilities = {name.split("_")[0]: {} for name in ["tools", *methods]}
    hello = {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}
    usual = {
        "server_discover": lambda _: hello,
        "tools_list": lambda _: {"tools": [tool()]},
    }

    def answer(_: str, request: Reply | None) -> object:
        if not request or "id" not in request:
            return Response(status=202)
        head = {"jsonrpc": "2.0", "id": request["id"]}
        method = (usual | methods).get(request["method"].replace("/", "_"))
        if not method:
            return head | {"error": {"code": -32601, "message": "No such method"}}
        result = method(request.get("params", {}))
        if isinstance(result, dict):
            plain = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            return head | {"result": plain | result}
        parts = [json.dumps(head).encode()[:-1], b',"result":', *result, b"}"]
        return Response(iter(parts), "application/json")

    return site(t, answer) + "/mcp"
