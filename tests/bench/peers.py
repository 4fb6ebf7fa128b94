"""Installs the programs that mini-a is raced against, and says how each is called."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

VERSIONS = {
    "@tobilu/qmd": "2.8.3",
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "@modelcontextprotocol/server-memory": "2026.8.31",
    "mcp-server-time": "2026.10.19",
    "mcp-server-fetch": "2026.10.24",
    "basic-memory": "0.24.1",
    "tantivy": "0.27.0",
    "tokenizers": "1.0.1",
}
# The peers want different versions of the MCP library.
PYTHON_SETS = {
    "reference": ["mcp-server-time", "mcp-server-fetch"],
    "basic": ["basic-memory"],
    "measuring": ["tantivy", "tokenizers"],
}


@dataclass(frozen=True)
class Runner:
    """A server, and the call that it is timed on. A query fills in the arguments."""

    name: str
    command: list[str]
    tool: str
    arguments: Callable[[str], dict[str, Any]]


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(folder: Path) -> None:
    """Also puts Node on the PATH."""
    base = folder / "base"
    if not (base / "bin/npm").exists():
        run(
            *("micromamba", "create", "--yes", "--quiet", "--prefix", base),
            *("--channel", "conda-forge", "nodejs=22", "python=3.12"),
        )
    os.environ["PATH"] = f"{base}/bin:{os.environ['PATH']}"
    packages = (f"{name}@{own}" for name, own in VERSIONS.items() if name[0] == "@")
    run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", *packages)
    for name, members in PYTHON_SETS.items():
        run(base / "bin/python", "-m", "venv", folder / name)
        pinned = (f"{member}=={VERSIONS[member]}" for member in members)
        run(folder / name / "bin/pip", "install", "--quiet", *pinned)


def titled(package: str) -> str:
    return f"{package.rpartition('/')[2]} {VERSIONS[package]}"


def qmd(folder: Path, pages: Path, home: Path) -> Runner:
    """Indexes the pages first. It is in keyword mode."""
    places = (f"XDG_{kind}_HOME={home}" for kind in ("CACHE", "CONFIG"))
    program = ["env", *places, f"{folder}/node_modules/.bin/qmd"]
    run(*program, "collection", "add", pages, "--name", "docs", "--mask", "**/*.md")
    return Runner(
        titled("@tobilu/qmd"),
        [*program, "mcp"],
        "query",
        lambda query: {
            "searches": [{"type": "lex", "query": query}],
            "limit": 10,
            "rerank": False,
        },
    )


def basic_memory(folder: Path, pages: Path, home: Path) -> Runner:
    """Indexes the pages first, and rewrites them. It is in text mode."""
    program = [
        *("env", f"HOME={home}", f"BASIC_MEMORY_HOME={pages}"),
        "BASIC_MEMORY_SEMANTIC_SEARCH_ENABLED=false",
        *("BASIC_MEMORY_AUTO_UPDATE=false", "BASIC_MEMORY_NO_PROMOS=1"),
        *("FASTMCP_CHECK_FOR_UPDATES=off", "FASTMCP_SHOW_SERVER_BANNER=false"),
        f"{folder}/basic/bin/basic-memory",
    ]
    run(*program, "reindex", "--search")
    fixed = {"search_type": "text", "output_format": "json", "page_size": 10}
    return Runner(
        titled("basic-memory"),
        [*program, "mcp"],
        "search_notes",
        lambda query: {"query": query, **fixed},
    )


def time(folder: Path) -> Runner:
    return Runner(
        titled("mcp-server-time"),
        [f"{folder}/reference/bin/mcp-server-time"],
        "get_current_time",
        lambda zone: {"timezone": zone},
    )


def files(folder: Path, root: Path) -> Runner:
    return Runner(
        titled("@modelcontextprotocol/server-filesystem"),
        [f"{folder}/node_modules/.bin/mcp-server-filesystem", str(root)],
        "read_text_file",
        lambda path: {"path": path},
    )


def memory(folder: Path, store: Path) -> Runner:
    program = f"{folder}/node_modules/.bin/mcp-server-memory"
    return Runner(
        titled("@modelcontextprotocol/server-memory"),
        ["env", f"MEMORY_FILE_PATH={store}", program],
        "search_nodes",
        lambda query: {"query": query},
    )


def fetch(folder: Path) -> Runner:
    return Runner(
        titled("mcp-server-fetch"),
        [f"{folder}/reference/bin/mcp-server-fetch", "--allow-private-ips"],
        "fetch",
        lambda url: {"url": url},
    )
