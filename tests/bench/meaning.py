"""Embedding beside sentence-transformers, and hybrid search as the passages grow.

    meaning.py EXECUTABLE WIKI QUERIES [embedding] [search] [scale]

Run it with a Python that has sentence-transformers. QUERIES has one query a line.
"""

from __future__ import annotations

import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from stdio import Server

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 384
ROUNDS = 3


def paragraphs(wiki: Path) -> list[str]:
    """Those that are embedded as they stand, in a seeded order."""
    texts = (page.read_text() for page in sorted(wiki.rglob("*.md")))
    lines = {line for text in texts for line in text.splitlines()}
    plain = re.compile(r"[A-Z][^\[\]<>|\s]*(?: [^\[\]<>|\s]+){15,}")
    found = sorted(own for own in lines if plain.fullmatch(own) and len(own) < 900)
    random.Random(1).shuffle(found)
    return found


def wait_for_vectors(server: Server) -> None:
    while (state := server.call("context")["embedding"])["coverage"] < 1:
        if "error" in state:
            raise RuntimeError(state)
        time.sleep(0.1 if state["coverage"] > 0.8 else 1)


def embedding(executable: str, texts: list[str], folder: Path) -> dict[str, float]:
    """Our time is from the launch, and the peer's with its model loaded."""
    import numpy as np
    from sentence_transformers import SentenceTransformer

    for number, text in enumerate(texts):
        (folder / f"{number}.md").write_text(f"# Note\n\n{text}\n")
    model, cache = SentenceTransformer(MODEL, device="cpu"), folder / ".cache"
    command = [executable, "wiki", f"wikiroot={folder}", f"wikiindexdir={cache}"]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        shutil.rmtree(cache, ignore_errors=True)
        began = time.perf_counter()
        with Server(*command, f"embedding={MODEL}") as server:
            wait_for_vectors(server)
        ours.append(len(texts) / (time.perf_counter() - began))
        began = time.perf_counter()
        due = model.encode([f"Note\n{text}" for text in texts])
        theirs.append(len(texts) / (time.perf_counter() - began))
    records = next(cache.rglob("*.vectors")).read_bytes()[20 + 4 * WIDTH :]
    own = np.frombuffer(records, np.int8).reshape(-1, 16 + WIDTH)[:, 12:-4] / 1.0
    own /= np.linalg.norm(own, axis=1, keepdims=True)
    return {
        "ours_a_second": round(statistics.median(ours), 1),
        "theirs_a_second": round(statistics.median(theirs), 1),
        "least_cosine": round(float((due @ own.T).max(axis=1).min()), 5),
    }


def searches(command: list[str], queries: list[str]) -> dict[str, float]:
    began = time.perf_counter()
    with Server(*command) as server:
        if "embedding" in server.call("context"):
            wait_for_vectors(server)
        ready = time.perf_counter() - began
        times = sorted(server.timed("search", query=q, limit=10)[0] for q in queries)
        return {
            "ready_s": round(ready, 1),
            "median_ms": round(statistics.median(times), 1),
            "p99_ms": round(times[len(times) * 99 // 100], 1),
            "peak_mib": server.peak_mib(),
        }


def search(
    executable: str, texts: list[str], queries: list[str], folder: Path
) -> dict[str, object]:
    """100,000 different passages. They are short, so that embedding them takes minutes."""
    words = [text.split() for text in texts]
    runs = (" ".join(own[at : at + 6]) for own in words for at in range(0, 12, 2))
    passages = list(dict.fromkeys(runs))[:100_000]
    for page in range(10_000):
        sections = (f"## Note\n\n{text}\n\n" for text in passages[page::10_000])
        (folder / f"{page}.md").write_text("# Note\n\n" + "".join(sections))
    command = [executable, "wiki", f"wikiroot={folder}", f"wikiindexdir={folder}/.c"]
    return {
        "passages": len(passages),
        "lexical": searches(command, queries),
        "hybrid": searches([*command, "embedding=local"], queries),
        "restarted": searches([*command, "embedding=local"], queries),
    }


class InstantService(BaseHTTPRequestHandler):
    """Each text gets a random vector, which is made of two stock halves."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1
    halves = tuple(
        ",".join(random.Random(seed).choices(["-3", "-1", "1", "3"], k=WIDTH // 2))
        for seed in range(4096)
    )

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        rows = (
            f"[{self.halves[code % 4096]},{self.halves[code // 4096 % 4096]}]"
            for code in map(hash, body["input"])
        )
        reply = f'{{"embeddings": [{",".join(rows)}]}}'.encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass


def scale(
    executable: str, wiki: Path, queries: list[str], folder: Path
) -> dict[str, object]:
    service = ThreadingHTTPServer(("127.0.0.1", 0), InstantService)
    service.RequestHandlerClass.disable_nagle_algorithm = True
    threading.Thread(target=service.serve_forever, daemon=True).start()
    option = f"embedding=(type: ollama, url: 'http://127.0.0.1:{service.server_port}')"
    figures: dict[str, object] = {}
    for copy in range(10):
        for page in wiki.rglob("*.md"):
            target = folder / str(copy) / page.relative_to(wiki)
            target.parent.mkdir(parents=True, exist_ok=True)
            # Another title makes other texts of all its passages.
            title = re.compile(r'(?m)^title: (["\']?)')
            target.write_text(title.sub(rf"title: \g<1>{copy} ", page.read_text(), 1))
        if copy in (0, 9):
            command = [executable, "wiki", f"wikiroot={folder}", f"homedir={folder}/.h"]
            own = searches([*command, option], queries)
            size = next((folder / ".h").rglob("*.vectors")).stat().st_size
            figures[f"x{copy + 1}"] = {"vectors": size // (16 + WIDTH), **own}
            shutil.rmtree(folder / ".h")
    return figures


def main(executable: str, wiki: str, listed: str, *parts: str) -> None:
    texts, queries = paragraphs(Path(wiki)), Path(listed).read_text().splitlines()
    runs = {
        "embedding": lambda folder: embedding(executable, texts[:1500], folder),
        "search": lambda folder: search(executable, texts, queries, folder),
        "scale": lambda folder: scale(executable, Path(wiki), queries, folder),
    }
    for part in parts or runs:
        with tempfile.TemporaryDirectory() as folder:
            print(part, json.dumps(runs[part](Path(folder))), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
