"""The agent as a service, with a model that takes 200 ms.

    team.py EXECUTABLE

It needs Linux, and only the standard library.
"""

from __future__ import annotations

import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent import conversion, family_mb
from instant_model import InstantModel, Script

THINKING = 0.2
ROUNDS = 5
AGENT = """
[agent]
name = "bench"
system_prompt = "You help."
turn_depth = 1000
llm = {{ provider = "openai", model = "instant", base_url = "{url}" }}
[mcp.servers.time]
transport = "stdio"
cmd = ["mini-a", "time"]
"""
TEAM = """
[orchestration]
enabled = true
[orchestration.worker.clock]
description = "Converts times"
preamble = "You convert times."
llm = {{ provider = "openai", model = "instant", base_url = "{url}" }}
"""


def slowly(script: Script) -> Script:
    return lambda results: time.sleep(THINKING) or script(results)


def converting(steps: int) -> Script:
    return lambda n: ("timezone-tools", conversion(n)) if n < steps else None


@contextmanager
def serving(program: str, config: str, *options: str) -> Iterator[tuple[int, int]]:
    """The process's id, and its port."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.toml")).write_text(config)
        command = [program, "agent", "onport=0", f"config={path}", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            line = next(line for line in server.stderr if "listening" in line)
            threading.Thread(target=server.stderr.read, daemon=True).start()
            try:
                yield server.pid, int(re.findall(r":(\d+)/mcp", line)[0])
            finally:
                server.terminate()


def chat(port: int) -> float:
    """The seconds until a streamed answer is whole."""
    started, link = time.perf_counter(), http.client.HTTPConnection("127.0.0.1", port)
    body = {"stream": True, "messages": [{"role": "user", "content": "Convert."}]}
    link.request("POST", "/v1/chat/completions", json.dumps(body))
    text = link.getresponse().read().decode()
    assert "Done." in text and '"finish_reason":"stop"' in text, text
    link.close()
    return time.perf_counter() - started


def plan_seconds(program: str, count: int) -> float:
    plan: dict[str, Any] = {"tasks": [{"task": f"Task {n}"} for n in range(count)]}
    with (
        InstantModel(slowly(lambda n: None if n else ("create_plan", plan))) as lead,
        InstantModel(slowly(converting(1))) as worker,
        serving(
            program, AGENT.format(url=lead.url) + TEAM.format(url=worker.url)
        ) as own,
    ):
        seconds = statistics.median(chat(own[1]) for _ in range(ROUNDS))
        assert len(worker.exchanges) == ROUNDS * count * 2
        return seconds


def streams(program: str, count: int) -> str:
    """No stream gets its first reply before all are open."""
    all_open = threading.Barrier(count)

    def script(results: int) -> tuple[str, dict[str, Any]] | None:
        if results == 0:
            all_open.wait(60)
        return slowly(converting(3))(results)

    with (
        InstantModel(script) as model,
        serving(program, AGENT.format(url=model.url)) as (pid, port),
        ThreadPoolExecutor(count) as pool,
    ):
        times = [own for _ in range(ROUNDS) for own in pool.map(chat, [port] * count)]
        status = Path(f"/proc/{pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6
        return (
            f"{count} streams of four requests: {peak:.0f} MB at most, "
            f"{family_mb(pid)[1]:.0f} MB with its server afterwards; "
            f"median {statistics.median(times):.2f} s"
        )


def prompt(program: str, steps: int, script: Script, *options: str) -> str:
    with (
        InstantModel(script) as model,
        serving(program, AGENT.format(url=model.url), *options) as (_, port),
    ):
        chat(port)
        sizes = [len(exchange.body) / 1000 for exchange in model.exchanges]
    assert len(sizes) == steps + 1
    largest = ", ".join(f"{max(sizes[:n]):.1f}" for n in (50, 100, 250, steps))
    return f"Largest request by step 50, 100, 250, {steps}: {largest} KB {options}"


def counting(steps: int) -> Script:
    """By its own count, since old results leave the prompt."""
    numbers = iter(range(steps + 1))
    return slowly(lambda _: converting(steps)(next(numbers)))


def main(program: str) -> None:
    one, eight = plan_seconds(program, 1), plan_seconds(program, 8)
    print(f"One task {one:.3f} s, eight {eight:.3f} s: {eight / one:.2f} times")
    for count in (200, 1000):
        print(streams(program, count))
    bounded = ("historyvm=true", "contextvirtualization=true")
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(prompt, program, 500, counting(500), *own)
            for own in ((), bounded)
        ]
        print(*(run.result() for run in runs), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
