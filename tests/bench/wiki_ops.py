"""Lint, edit and move times of `wiki-ops`, on a copy of a wiki and on ten copies, beside the disk's own floor.

    wiki_ops.py EXECUTABLE MDN

MDN is the folder that holds `web/`. It needs Linux, and only the standard library.
"""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from stdio import Server

ROUNDS = 20
LINKING_PAGES = 500


def replace_durably(pages: list[Path]) -> float:
    """The milliseconds that any program needs to replace these pages safely."""
    start = time.perf_counter()
    for page in pages:
        with open(page.with_name(".new"), "wb") as file:
            file.write(page.read_bytes())
            file.flush()
            os.fsync(file.fileno())
        page.with_name(".new").replace(page)
    for folder in {page.parent for page in pages}:
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    return (time.perf_counter() - start) * 1000


def edit_and_find(server: Server, page: str, word: str) -> float:
    edit, _ = server.timed("edit", path=page, append=True, content=word)
    search, found = server.timed("search", query=word)
    assert found["results"][0]["path"] == page
    return edit + search


def move(server: Server, source: str, target: str, dry_run: bool = False) -> float:
    server.call("context")
    return server.timed("maintain", op="move", path=source, to=target, dryRun=dry_run)[
        0
    ]


def there_and_back(server: Server, one: str, other: str) -> float:
    ways = [(one, other), (other, one)] * 3
    return statistics.median(move(server, source, target) for source, target in ways)


def measure(executable: str, root: Path) -> dict[str, float]:
    (root / "linking").mkdir()
    (root / "target.md").write_text("# Target\n")
    linking = [root / "linking" / f"{number}.md" for number in range(LINKING_PAGES)]
    for page in linking:
        page.write_text(f"# {page.stem}\n\nSee [the target](../target.md).\n")
    os.sync()
    page = "web/api/fetch_api/index.md"
    with Server(executable, "wiki-ops", f"wikiroot={root}") as server:
        figures = {"first answer": server.timed("context")[0]}
        server.call("maintain", op="init")
        server.call("context")
        figures["lint"], report = server.timed("lint")
        print(report["summary"], file=sys.stderr)
        figures["lint, next part"] = server.timed("lint", **report["next"])[0]
        edits = (
            edit_and_find(server, page, f"zq{number}qz") for number in range(ROUNDS)
        )
        figures["edit and search"] = statistics.median(edits)
        figures["floor: replace a page"] = statistics.median(
            replace_durably([root / page]) for _ in range(ROUNDS)
        )
        figures["move a page"] = there_and_back(server, page, "fetch.md")
        figures["move a folder"] = there_and_back(server, "web/http", "http")
        folder_move = server.call(
            "maintain", op="move", path="web/http", to="http", dryRun=True
        )
        figures["  pages that it rewrites"] = folder_move["pages_changed"]
        plans = (move(server, "target.md", "moved.md", dry_run=True) for _ in range(5))
        figures["move with 500 repairs, plan"] = statistics.median(plans)
        figures["move with 500 repairs"] = there_and_back(
            server, "target.md", "moved.md"
        )
        figures["floor: replace 500 pages"] = replace_durably(linking)
        figures["peak MiB"] = server.peak_mib()
    return figures


def main() -> None:
    executable, wiki = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        one, ten = Path(scratch, "one"), Path(scratch, "ten")
        shutil.copytree(wiki, one)
        small = measure(executable, one)
        shutil.copytree(wiki, ten)
        for copy in range(9):
            shutil.copytree(wiki, ten / f"copy{copy}")
        large = measure(executable, ten)
    print(f"{'ms':32}{'one copy':>10}{'ten':>10}{'growth':>8}")
    for name, figure in small.items():
        print(
            f"{name:32}{figure:10.1f}{large[name]:10.1f}{large[name] / max(figure, 0.1):8.1f}"
        )


if __name__ == "__main__":
    main()
