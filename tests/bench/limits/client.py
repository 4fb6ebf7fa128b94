"""An MCP client on STDIO that can have many calls under way, and send broken ones."""

from __future__ import annotations

import itertools
import json
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from .checks import Reply, works

HOP = "io.modelcontextprotocol/"
INFO = {"name": "limits", "version": "1"}


def unwrapped(message: Reply) -> Reply:
    """A result's content. Any failure has its code as `error`."""
    if "error" in message:
        return {**message["error"], "error": message["error"]["code"]}
    result = message["result"]
    if result.get("isError"):
        text = result["content"][0]["text"]
        with suppress(ValueError):
            return json.loads(text)
        return {"error": "unknown", "message": text}
    return result.get("structuredContent", result)


class Client:
    """It answers none of the server's requests. `is_modern` is revision 2026-07-28."""

    def __init__(
        self, process: subprocess.Popen[bytes], log: Path, can: Reply, is_modern: bool
    ) -> None:
        self.process, self.log, self.ids = process, log, itertools.count(1)
        self.waiting: dict[int | None, Future[Reply]] = {}
        self.meta: Reply = {}
        self.has_ended = False
        threading.Thread(target=self.listen, daemon=True).start()
        if is_modern:
            own = {"protocolVersion": "2026-07-28", "clientCapabilities": can}
            own["clientInfo"] = INFO
            self.meta = {"_meta": {HOP + key: value for key, value in own.items()}}
            return
        hello = {"protocolVersion": "2025-06-18", "capabilities": can}
        works(self.request("initialize", **hello, clientInfo=INFO).result())
        self.write('{"jsonrpc":"2.0","method":"notifications/initialized"}')

    def listen(self) -> None:
        assert self.process.stdout is not None
        try:
            for message in map(json.loads, self.process.stdout):
                if "method" not in message:
                    key = (
                        message.get("id") if message.get("id") in self.waiting else None
                    )
                    reply = unwrapped(message)
                    self.waiting.pop(key).set_result(reply)
        finally:
            self.has_ended = True
            for future in list(self.waiting.values()):
                future.set_exception(EOFError(self.log.read_text()[-300:]))

    def write(self, line: str) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def raw(self, line: str, key: int | None = None) -> Future[Reply]:
        future = self.waiting[key] = Future()
        if self.has_ended:
            raise EOFError(self.log.read_text()[-300:])
        self.write(line)
        return future

    def request(self, method: str, **params: object) -> Future[Reply]:
        key = next(self.ids)
        message = {"id": key, "method": method, "params": params | self.meta}
        return self.raw(json.dumps({"jsonrpc": "2.0", **message}), key)

    def begin(self, tool: str, /, **arguments: object) -> Future[Reply]:
        return self.request("tools/call", name=tool, arguments=arguments)

    def ask(self, tool: str, /, **arguments: object) -> Reply:
        return self.begin(tool, **arguments).result()

    def call(self, tool: str, /, **arguments: object) -> Reply:
        return works(self.ask(tool, **arguments))
