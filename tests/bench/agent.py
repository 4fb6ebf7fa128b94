"""The agent with a model that answers at once, beside OpenAI's Agents SDK on the same servers.

    agent.py EXECUTABLE WIKI PEER_PYTHON TOOLS

PEER_PYTHON has the package openai-agents. TOOLS is the folder that `.ci/run` fills, for its
tokenizer. It needs Linux, and only the standard library.
"""

from __future__ import annotations

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from instant_model import InstantModel, Script
from stdio import Server

STARTS = 11
GOAL_STEPS = 10
TOOL_COUNT = 100
PEER = str(Path(__file__).with_name("agent_peer.py"))

Command = Callable[[InstantModel], list[str]]


def run(command: Command, script: Script) -> tuple[float, InstantModel]:
    """When it was launched, and the model with all that it was sent."""
    with InstantModel(script) as model:
        launched = time.perf_counter()
        subprocess.run(
            command(model), check=True, capture_output=True, stdin=subprocess.DEVNULL
        )
    return launched, model


def first_request_ms(command: Command) -> float:
    runs = [run(command, lambda _: None) for _ in range(STARTS)]
    return statistics.median(m.exchanges[0].received - at for at, m in runs) * 1000


def conversion(number: int) -> dict[str, Any]:
    """Each differs, since a repeated call ends a run."""
    time_of_day = f"2026-01-01T{number // 60:02}:{number % 60:02}:00Z"
    return {
        "operation": "convert",
        "datetime": time_of_day,
        "targetTimezone": "Asia/Tokyo",
    }


def step_ms(command: Command, steps: int) -> float:
    """From a reply to the next request, with the tool's call between them."""
    _, model = run(
        command, lambda n: ("timezone-tools", conversion(n)) if n < steps else None
    )
    assert model.exchanges[-1].body.count(b"+09:00") >= steps
    pairs = itertools.pairwise(model.exchanges)
    return statistics.median(b.received - a.answered for a, b in pairs) * 1000


def family_mb(pid: int) -> tuple[float, float]:
    """The process's own resident memory, and the proportional share of it and all below it."""

    def field(pid: int, name: str) -> float:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return int(rollup.split(f"\n{name}:")[1].split()[0]) * 1024 / 1e6

    family = [pid]
    for member in family:
        for listed in Path(f"/proc/{member}/task").glob("*/children"):
            family += map(int, listed.read_text().split())
    return field(pid, "Rss"), sum(field(member, "Pss") for member in family)


def crowd(goals: int, start: Callable[[InstantModel], subprocess.Popen[Any]]) -> str:
    """Every goal searches ten times. Memory is read while all wait for their last reply."""
    arrived, measured = threading.Barrier(goals + 1), threading.Event()

    def script(results: int) -> tuple[str, dict[str, Any]] | None:
        if results < GOAL_STEPS:
            return "search", {"query": f"array index {results}", "limit": 10}
        arrived.wait()
        measured.wait()
        return None

    with InstantModel(script) as model:
        began, process = time.perf_counter(), start(model)
        arrived.wait(timeout=600)
        seconds, (own, family) = time.perf_counter() - began, family_mb(process.pid)
        process.terminate()
        process.wait()
        size = len(model.exchanges[-1].body) / 1000
    return f"{own:.0f} MB, {family:.0f} MB with servers, {seconds:.1f} s, {size:.0f} KB a request"


def hundred_tools(executable: str, wiki: str, folder: str) -> str:
    """This program's own servers, again under a prefix until they have a hundred tools."""
    servers = [
        ["wiki", f"wikiroot={wiki}"],
        ["files", f"root={folder}", "readwrite=true"],
        *(["shell"], ["web"], ["time"]),
    ]
    entries, left = [], TOOL_COUNT
    for number, words in enumerate(itertools.cycle(servers)):
        copy = number // len(servers)
        command = [executable, *words, f"toolprefix={f'v{copy}-' if copy else ''}"]
        with Server(*command) as server:
            names = [t["name"] for t in server.request("tools/list", {})["tools"]][
                :left
            ]
        entries.append(
            {"id": f"{words[0]}{copy}", "cmd": command, "includeTools": names}
        )
        if not (left := left - len(names)):
            break
    return f"mcp={json.dumps(entries)}"


def tokens(tools: str, body: bytes) -> int:
    command = [f"{tools}/llama/bin/llama-tokenize", "-m", f"{tools}/smol.gguf"]
    listed = subprocess.run(
        [*command, "--stdin", "--ids", "--no-escape"],
        input=body,
        check=True,
        capture_output=True,
    )
    return len(json.loads(listed.stdout))


def prompts(goal: Callable[..., Command], mcp: str, tools: str) -> None:
    """One goal that calls one tool, which behind the proxy it has to find first."""
    find = {"action": "search", "query": "convert a time to another zone"}
    call = {"action": "call", "tool": "timezone-tools", "arguments": conversion(0)}
    direct = [("timezone-tools", conversion(0))]
    ways = {
        "usetools=true": direct,
        "capabilityselection=true": direct,
        "mcpproxy=true": [("proxy-dispatch", find), ("proxy-dispatch", call)],
    }
    for option, calls in ways.items():
        command = goal(mcp, option, "goal=Convert midnight UTC to the time in Tokyo")
        _, model = run(command, dict(enumerate(calls)).get)
        assert b"+09:00" in model.exchanges[-1].body
        counts = [tokens(tools, exchange.body) for exchange in model.exchanges]
        listed = len(json.loads(model.exchanges[0].body)["tools"])
        print(f"{option}: {listed} listed, {counts[0]} tokens, {sum(counts)} in all")


def main(folder: str, executable: str, wiki: str, python: str, tools: str) -> None:
    usual = ["usetools=true", "noagentsmd=true", f"homedir={folder}"]
    attached = ["usewiki=true", f"wikiroot={wiki}", "useshell=true"]
    attached += ["usememory=true", f"datadir={folder}", "memoryreflect=false"]
    servers = [["wiki", f"wikiroot={wiki}"], ["shell"], ["memory", f"datadir={folder}"]]

    def goal(*words: str) -> Command:
        return lambda model: [executable, "goal=Go", model.option, *usual, *words]

    def peer(servers: list[list[str]], goals: int = 1) -> Command:
        commands = json.dumps([[executable, *words] for words in servers])
        return lambda model: [python, "-B", PEER, model.url, str(goals), commands]

    def serve(model: InstantModel, goals: int) -> subprocess.Popen[Any]:
        server = Server(executable, "agent", model.option, *usual, *attached)
        for number in range(goals):
            params = {"name": "run-goal", "arguments": {"goal": "Go"}}
            server.send({"id": f"g{number}", "method": "tools/call", "params": params})
        return server.process

    own, theirs = first_request_ms(goal(*attached)), first_request_ms(peer(servers))
    print(f"first request: {own:.0f} ms, peer {theirs:.0f} ms ({theirs / own:.0f}x)")
    with Server(executable, "time") as server:
        calls = [server.timed("timezone-tools", **conversion(n)) for n in range(200)]
    print(f"the tool alone: {statistics.median(ms for ms, _ in calls):.2f} ms")
    for steps in (20, 200):
        own, theirs = step_ms(goal("mcp=time"), steps), step_ms(peer([["time"]]), steps)
        print(
            f"a step of {steps}: {own:.2f} ms, peer {theirs:.1f} ms ({theirs / own:.0f}x)"
        )
    for goals in (50, 500):
        print(f"{goals} goals:", crowd(goals, lambda m, n=goals: serve(m, n)))
    print(
        "50 goals, peer:", crowd(50, lambda m: subprocess.Popen(peer(servers, 50)(m)))
    )
    prompts(goal, hundred_tools(executable, wiki, folder), tools)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, *sys.argv[1:])
