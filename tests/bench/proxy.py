"""What `proxy` adds to a call, and what many tools and a large result cost.

    proxy.py EXECUTABLE MOCK

MOCK is built by `cargo build --release --example mock-upstream`. It needs Linux, and only the standard library.
"""

from __future__ import annotations

import json
import statistics
import sys
import time

from stdio import Server

TOOL = "proxy-dispatch"
READINGS = [
    {"op": "head"},
    {"op": "tail"},
    {"op": "slice", "fromLine": 3_000_000},
    {"op": "grep", "pattern": "row é 54321"},
    {"op": "schema"},
    {"op": "item_schema"},
    {"op": "get_in", "path": "rows[500000].owner"},
    {
        "op": "iterate_over",
        "path": "rows",
        "fields": ["id", "owner.login"],
        "offset": 400_000,
    },
]


def overhead(
    executable: str, name: str, command: list[str], tool: str, arguments: dict[str, str]
) -> None:
    """The three take turns, so that all meet the same noise."""
    mcp = f"mcp={json.dumps({'cmd': command})}"
    with (
        Server(*command) as direct,
        Server(executable, "proxy", mcp) as dispatch,
        Server(executable, "proxy", mcp, "mcpproxymode=flat") as flat,
    ):
        rounds = [
            (
                direct.timed(tool, **arguments)[0],
                dispatch.timed(TOOL, action="call", tool=tool, arguments=arguments)[0],
                flat.timed(tool, **arguments)[0],
            )
            for _ in range(3000)
        ]
    bare, *proxied = (statistics.median(column) for column in zip(*rounds))
    added = ", ".join(
        f"{mode} {ms - bare:+.3f} ({ms / bare:.1f}x)"
        for mode, ms in zip(["dispatch", "flat"], proxied)
    )
    print(f"{name}: direct {bare:.3f} ms, {added}")


def many_tools(executable: str, mock: str, each: int) -> None:
    mcp = f"mcp={json.dumps([{'cmd': [mock, f'many={each - 18}', f'name={at}']} for at in range(10)])}"
    start = time.perf_counter()
    with Server(executable, "proxy", mcp) as proxy:
        listed = json.dumps(proxy.request("tools/list", {}), separators=(",", ":"))
        ready = (time.perf_counter() - start) * 1000
        total = proxy.call(TOOL, action="status")["totalTools"]
        search = statistics.median(
            proxy.timed(TOOL, action="search", query="open a pull request")[0]
            for _ in range(50)
        )
        print(
            f"{total} tools: {len(listed)} bytes after {ready:.0f} ms, search {search:.1f} ms, {proxy.peak_mib()} MiB"
        )


def large_result(executable: str, mock: str) -> None:
    with Server(executable, "proxy", f"mcp={json.dumps({'cmd': [mock]})}") as proxy:
        ms, kept = proxy.timed(
            TOOL, action="call", tool="big", arguments={"rows": 600_000}
        )
        print(
            f"a result of {kept['byteSize'] / 1e6:.0f} MB, indented: {ms:.0f} ms, {proxy.peak_mib()} MiB"
        )
        for reading in READINGS:
            ms, reply = proxy.timed(
                TOOL, action="readresult", resultFile=kept["resultFile"], **reading
            )
            print(f"  {reading['op']:14}{ms:8.1f} ms{len(json.dumps(reply)):8} bytes")
        print(f"  peak {proxy.peak_mib()} MiB")


def main() -> None:
    executable, mock = sys.argv[1:]
    overhead(
        executable,
        "mini-a time",
        [executable, "time"],
        "current-time",
        {"timezone": "Europe/Lisbon"},
    )
    overhead(executable, "the mock's echo", [mock], "echo", {"message": "hello"})
    for each in [50, 500]:
        many_tools(executable, mock, each)
    large_result(executable, mock)


if __name__ == "__main__":
    main()
