"""A minimal MCP client on STDIO, for the benchmarks."""

from __future__ import annotations

import json
import subprocess
import time
from pathlib import Path
from typing import Any, Self


class Server:
    def __init__(self, *command: str) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.last_id = 0
        client = {"name": "benchmark", "version": "1"}
        self.request(
            "initialize",
            {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        self.send({"method": "notifications/initialized"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdout is not None
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        replies = map(json.loads, self.process.stdout)
        return next(reply for reply in replies if reply.get("id") == self.last_id)[
            "result"
        ]

    def call(self, tool: str, /, **arguments: object) -> dict[str, Any]:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(f"{tool} {arguments}: {result['content'][0]['text']}")
        return result.get("structuredContent", result)

    def timed(self, tool: str, /, **arguments: object) -> tuple[float, dict[str, Any]]:
        """The milliseconds that a call takes, and its result."""
        start = time.perf_counter()
        result = self.call(tool, **arguments)
        return (time.perf_counter() - start) * 1000, result

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024

    def resident_mib(self) -> float:
        """With all processes below it, since some servers start through a wrapper."""
        pending, kib = [str(self.process.pid)], 0
        while pending:
            own = Path("/proc", pending.pop())
            kib += int((own / "status").read_text().split("VmRSS:")[1].split()[0])
            for children in own.glob("task/*/children"):
                pending += children.read_text().split()
        return kib / 1024
