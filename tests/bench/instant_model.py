"""A model endpoint in OpenAI's format that answers at once, and notes when it was asked."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# From the number of results so far to the next call's name and arguments, or None to answer.
Script = Callable[[int], tuple[str, dict[str, Any]] | None]


@dataclass
class Exchange:
    received: float
    answered: float
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: InstantModel

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        received, request = time.perf_counter(), json.loads(body)
        results = sum(message["role"] == "tool" for message in request["messages"])
        message: dict[str, Any] = {"role": "assistant", "content": "Done."}
        if call := self.server.script(results):
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            made = {"index": 0, "id": f"c{results}", "type": "function"}
            message |= {"content": None, "tool_calls": [made | {"function": function}]}
        streams = request.get("stream")
        choice = {
            "index": 0,
            "delta" if streams else "message": message,
            "finish_reason": "tool_calls" if call else "stop",
        }
        reply = json.dumps({"id": "r", "model": "instant", "choices": [choice]})
        reply = f"data: {reply}\n\ndata: [DONE]\n\n" if streams else reply
        kind = "text/event-stream" if streams else "application/json"
        head = (
            f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(reply)}"
        )
        self.server.exchanges.append(Exchange(received, time.perf_counter(), body))
        self.wfile.write(f"{head}\r\n\r\n{reply}".encode())


class InstantModel(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.exchanges: list[Exchange] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.option = f"model=(type: openai, model: instant, url: '{self.url}')"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
