"""The console's start and drawing, the web UI with much history, and the servers' start against an earlier build.

views.py EXECUTABLE [EARLIER_EXECUTABLE]
"""

from __future__ import annotations

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
import termios
import threading
import time
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

from stdio import Server

ROUNDS = 101
BLOCK = "Some **prose** with `code` in it, and more words.\n\n```rust\nfn a() -> u8 { 1 }\n```\n\n"


class Model(BaseHTTPRequestHandler):
    """Streams as many kilobytes as the goal says, in pieces of 20 bytes."""

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        size = int(request["messages"][-1]["content"].split()[0]) * 1000
        text = BLOCK * (size // len(BLOCK) + 1)
        deltas = [{"content": text[at : at + 20]} for at in range(0, len(text), 20)]
        choices = [{"delta": own} for own in deltas] + [{"finish_reason": "stop"}]
        events = (f"data: {json.dumps({'choices': [own]})}\n\n" for own in choices)
        head = "HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
        self.wfile.write((head + "".join(events) + "data: [DONE]\n\n").encode())


class Terminal:
    def __init__(self, home: str, *command: str) -> None:
        self.near, far = pty.openpty()
        termios.tcsetwinsize(far, (40, 100))
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=far,
            stdout=far,
            stderr=far,
            cwd=home,
            env={"HOME": home, "TERM": "xterm"},
            start_new_session=True,
        )
        os.close(far)

    def until(self, text: str) -> float:
        """The milliseconds from the start, or from the last line."""
        seen = b""
        while text.encode() not in seen:
            seen = seen[-50:] + os.read(self.near, 1 << 16)
        return (time.perf_counter() - self.started) * 1000

    def enter(self, line: str) -> None:
        self.started = time.perf_counter()
        os.write(self.near, f"{line}\r".encode())

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.near)


def in_turns(runs: dict[str, Callable[[], float]]) -> None:
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            times[name].append(run())
    first = median(next(iter(times.values())))
    for name, own in times.items():
        late = sorted(own)[ROUNDS * 95 // 100]
        ratio = median(own) / first
        print(f"  {name}: {median(own):.1f} ms, p95 {late:.1f} ({ratio:.2f}x)")


def console(executable: str, home: str, model: str) -> None:
    def prompt(shown: str, *command: str) -> Callable[[], float]:
        def run() -> float:
            terminal = Terminal(home, *command)
            return (terminal.until(shown), terminal.close())[0]

        return run

    print("From launch to the prompt")
    servers = ["usewiki=true", "usememory=true", "useshell=true", "useutils=true"]
    runs = {
        "the console": prompt("›", executable, model),
        "with four servers": prompt("›", executable, model, *servers),
        "Python": prompt(">>>", sys.executable, "-q"),
    }
    if node := shutil.which("node"):
        runs["Node"] = prompt("> ", node)
    in_turns(runs)
    for kilobytes in (20, 200, 2000):
        terminal = Terminal(home, executable, model)
        terminal.until("›")
        terminal.enter(str(kilobytes))
        print(f"An answer of {kilobytes} KB: {terminal.until('tokens in'):.0f} ms")
        terminal.close()


def web(executable: str, home: str, model: str, count: int) -> None:
    """`count` conversations of ten exchanges, and one of `count`."""
    folder = Path(home, f"kept-{count}")
    folder.mkdir()
    pair = [
        {"role": "user", "content": "1 more"},
        {"role": "assistant", "content": BLOCK * 12},
    ]
    for name, length in [*((str(at), 10) for at in range(count)), ("long", count)]:
        (folder / f"c-{name}.json").write_text(json.dumps({"c": pair * length}))
    options = ["onport=0", "usehistory=true", f"historypath={folder}"]
    process = subprocess.Popen(
        [executable, model, *options],
        env={"HOME": home},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    assert process.stdout
    address, token = re.findall(r"(http\S+)#token=(\S+)", process.stdout.readline())[0]

    def post(path: str, **body: object) -> tuple[float, dict[str, Any]]:
        began, data = time.perf_counter(), json.dumps(body).encode()
        with urllib.request.urlopen(f"{address}{path}?token={token}", data) as reply:
            said = json.load(reply)
        assert "error" not in said, said
        return (time.perf_counter() - began) * 1000, said

    listed = post("api/conversations")[0]
    opened, news = post("api/chat", uuid="long")
    began = time.perf_counter()
    post("prompt", uuid="long", prompt="1")
    while True:
        _, news = post(
            "api/chat", uuid="long", epoch=news["epoch"], revision=news["revision"]
        )
        if not news["busy"]:
            break
    turn = (time.perf_counter() - began) * 1000
    print(f"{count} conversations: listed in {listed:.0f} ms. One of {count} exchanges")
    print(f"  opens in {opened:.0f} ms, and takes one more in {turn:.0f} ms")
    process.terminate()
    process.wait()


def servers(executable: str, earlier: str, home: str) -> None:
    def listing(*command: str) -> Callable[[], float]:
        def run() -> float:
            began = time.perf_counter()
            with Server(*command) as server:
                server.request("tools/list", {})
                return (time.perf_counter() - began) * 1000

        return run

    # How a file came into the page cache changes its start by up to a tenth.
    executable, earlier = shutil.copy(executable, "now"), shutil.copy(earlier, "then")
    executable, earlier = os.path.abspath(executable), os.path.abspath(earlier)
    os.sync()
    for words in (["time"], ["files"], ["wiki"], ["memory", f"homedir={home}"]):
        print(f"From launch to the tools of {words[0]}")
        in_turns(
            {"earlier": listing(earlier, *words), "now": listing(executable, *words)}
        )


def main(*given: str) -> None:
    executable, *earlier = (str(Path(own).resolve()) for own in given)
    endpoint = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=endpoint.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{endpoint.server_port}"
    model = f"model=(type: openai, model: instant, url: '{url}')"
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        for own in earlier:
            servers(executable, own, home)
        console(executable, home, model)
        for count in (100, 1000):
            web(executable, home, model, count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
