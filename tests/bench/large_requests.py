#!/usr/bin/env python3
"""The peak memory of one 15 MB request, for each shape, server and transport.

Usage: large_requests.py BINARY [SERVER...]. It needs Linux.
"""

import contextlib
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BYTES = 15_000_000
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
GREETING = json.dumps(
    {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO}
)
# Each server's options, a tool, and its arguments with the place of the large value.
SERVERS = {
    "time": (["time"], "current-time", '{"timezone":@}'),
    "wiki": (["wiki", "wikiroot=."], "search", '{"query":@}'),
    "wiki-ops": (["wiki-ops", "wikiroot=."], "edit", '{"path":"a.md","content":@}'),
    "memory": (["memory"], "memory_document", '{"op":"write","title":"t","text":@}'),
    "files": (
        ["files", "readwrite=true"],
        "write-file",
        '{"path":"a.txt","content":@}',
    ),
    "shell": (["shell"], "shell-exec", '{"command":@}'),
    "proxy": (
        ["proxy", "mcp=time"],
        "proxy-dispatch",
        '{"action":"call","tool":"sleep","arguments":{"x":@}}',
    ),
    "flat": (["proxy", "mcp=time", "mcpproxymode=flat"], "sleep", '{"x":@}'),
}


def repeated(item, count):
    return "[" + ",".join([item] * count) + "]"


def padded(value):
    """`value`, which is within the count of values, beside a string that fills the request."""
    return f'[{value},"{"x" * (BYTES - len(value))}"]'


def requests(tool, arguments):
    def call(value, meta="{}"):
        params = f'{{"name":"{tool}","arguments":{arguments.replace("@", value)},"_meta":{meta}}}'
        return f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}'

    yield "string", call('"' + "x" * BYTES + '"')
    yield "words", call('"' + "ab cd" * (BYTES // 5) + '"')
    yield "escapes", call('"' + r"a\n\"" * (BYTES // 5) + '"')
    yield "half pair", call('"' + "x" * BYTES + r'\n\ud83d"')
    yield "long key", call('{"' + "k" * BYTES + '":1}')
    yield "long number", call("1" * BYTES)
    yield "too many", call(repeated('{"a":0}', BYTES // 8))
    yield "many maps", call(padded(repeated('{"a":0}', 33_000)))
    yield (
        "many keys",
        call("{" + ",".join(f'"{at:0295}":0' for at in range(49_500)) + "}"),
    )
    yield "many numbers", call(repeated("1" * 150, 99_000))
    yield "nested lists", call(padded(repeated("[" * 100 + "]" * 100, 990)))
    yield "nested maps", call(padded(repeated('{"a":' * 100 + "0" + "}" * 100, 495)))
    yield "too deep", call("[" * (BYTES // 2) + "]" * (BYTES // 2))
    yield "list as text", call('"' + repeated("[[0]]", BYTES // 6) + '"')
    yield (
        "large _meta",
        call('"' + "x" * 11_000_000 + '"', '{"a":"' + r"a\n" * 1_333_000 + '"}'),
    )
    yield "batch", repeated(call('"' + "x" * 2000 + '"'), BYTES // 2150)


def over_stdio(server, request):
    for line in (GREETING, request):
        server.stdin.write(line.encode() + b"\n")
        server.stdin.flush()
        while b'"id"' not in server.stdout.readline()[:40] and server.poll() is None:
            pass


def over_http(log, request):
    while not (found := re.search(r"127\.0\.0\.1:(\d+)", log.read_text())):
        time.sleep(0.01)
    headers = {"Content-Type": "application/json"}
    for body in (GREETING, request):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", int(found[1]))
        ) as connection:
            connection.request("POST", "/mcp", body.encode(), headers)
            response = connection.getresponse()
            response.read()
            if session := response.getheader("Mcp-Session-Id"):
                headers["Mcp-Session-Id"] = session


def peak_mb(binary, options, request, is_http):
    with tempfile.TemporaryDirectory() as home, tempfile.NamedTemporaryFile() as log:
        words = [binary, *options, *(["onport=0"] if is_http else [])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(
            words, cwd=home, env={"HOME": home, "PATH": "/usr/bin:/bin"}, **pipes
        ) as server:
            try:
                if is_http:
                    over_http(Path(log.name), request)
                else:
                    over_stdio(server, request)
                status = Path(f"/proc/{server.pid}/status").read_text()
            finally:
                server.kill()
    return round(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6)


def main():
    binary = str(Path(sys.argv[1]).resolve())
    for name in sys.argv[2:] or SERVERS:
        options, tool, arguments = SERVERS[name]
        peaks = [
            f"{shape} {peak_mb(binary, options, request, False)}/{peak_mb(binary, options, request, True)}"
            for shape, request in requests(tool, arguments)
        ]
        print(f"{name} (MB, STDIO/HTTP): {', '.join(peaks)}", flush=True)


if __name__ == "__main__":
    main()
