"""`shell`, `files` and `web`, each beside its peer in the same run.

    hands.py EXECUTABLE MDN ARTICLES RG FETCH

ARTICLES is a folder of `.html.gz` pages, RG is ripgrep, and FETCH is the `mcp-server-fetch` program. That needs
Node on the PATH to use Readability.js. It needs Linux, and only the standard library.
"""

from __future__ import annotations

import gzip
import http.server
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from stdio import Server

SEARCHES = [
    ("a rare word", "requestIdleCallback", False),
    ("no match", "zqzqzq", False),
    ("a regex", r"flat\w+Map", True),
]


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def race(
    name: str, rounds: int, ours: Callable[[], object], peer: Callable[[], object]
) -> None:
    """They take turns, so that both meet the same noise."""
    times = [(milliseconds(ours), milliseconds(peer)) for _ in range(rounds)]
    own, other = (statistics.median(column) for column in zip(*times))
    print(
        f"{name:44}{own:10.1f}{other:10.1f}{own - other:+10.1f}{own / other:8.2f}",
        flush=True,
    )


def shell(executable: str) -> None:
    for name, peer in [("true", ["true"]), ("sh -c true", ["sh", "-c", "true"])]:
        with Server(executable, "shell") as server:
            bare = partial(subprocess.run, peer, capture_output=True, check=True)
            race(
                f"shell-exec true; {name}",
                300,
                partial(server.call, "shell-exec", command="true"),
                bare,
            )


def opens(executable: str, root: str) -> None:
    """The sandbox's broker makes each open, which shows most in a search of many small files."""
    words = ["grep", "-rc", "zqzqzq", root]
    with Server(executable, "shell") as server:
        ours = partial(
            server.call, "shell-exec", command=f"{shlex.join(words)} > /dev/null"
        )
        bare = partial(subprocess.run, words, stdout=subprocess.DEVNULL, check=False)
        race("shell-exec grep -r; grep -r", 9, ours, bare)


def files(executable: str, root: str, rg: str, label: str, rounds: int) -> None:
    with Server(executable, "files", f"root={root}") as server:
        for name, pattern, is_regex in SEARCHES:
            ours = partial(
                server.call, "search-content", pattern=pattern, regex=is_regex
            )
            words = [
                rg,
                "--line-number",
                *([] if is_regex else ["--fixed-strings"]),
                pattern,
                root,
            ]
            peer = partial(subprocess.run, words, capture_output=True, check=False)
            found = ours()
            if "next" not in found:
                assert len(found["matches"]) == peer().stdout.count(b"\n")
                race(f"search-content, {name}{label}; rg", rounds, ours, peer)
        print(f"  peak {server.peak_mib()} MiB")


def web(executable: str, articles: Path, fetch: str) -> None:
    pages = {
        f"/{page.name}": gzip.decompress(page.read_bytes())
        for page in articles.iterdir()
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = pages.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    urls = [f"http://127.0.0.1:{site.server_port}{path}" for path in pages]
    with (
        Server(executable, "web", "allowprivate=true") as ours,
        Server(fetch, "--allow-private-ips") as peer,
    ):
        race(
            f"get-url, {len(urls)} pages; mcp-server-fetch",
            1,
            lambda: [ours.call("get-url", url=url) for url in urls],
            lambda: [peer.call("fetch", url=url) for url in urls],
        )


def main() -> None:
    executable, wiki, articles, rg, fetch = sys.argv[1:]
    print(f"{'ms':44}{'mini-a':>10}{'peer':>10}{'more':>10}{'ratio':>8}")
    shell(executable)
    opens(executable, wiki)
    files(executable, wiki, rg, "", 15)
    web(executable, Path(articles), fetch)
    with tempfile.TemporaryDirectory() as ten:
        for copy in range(10):
            shutil.copytree(wiki, Path(ten, str(copy)))
        files(executable, ten, rg, ", ten copies", 3)


if __name__ == "__main__":
    main()
