"""Installs the peers, races each server beside them, and writes the results into the manual.

    race.py EXECUTABLE DATA

DATA is the folder of public test data. The peers go to `$MINI_A_TEST_TOOLS/peers`. It needs Linux and micromamba.
"""

from __future__ import annotations

import gzip
import http.server
import json
import math
import os
import random
import shutil
import statistics
import sys
import tarfile
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import memory
import peers
import race_report
from peers import Runner
from race_report import Figures, Heat
from stdio import Server

ROUNDS = 5
STARTS = 3
CALLS = 200
FEW_PAGES = 300
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Race:
    executable: str
    peers: Path
    scratch: Path

    def command(self, *words: str) -> list[str]:
        return ["env", f"HOME={self.scratch}", self.executable, *words]

    def ours(self, name: str, words: list[str], call: str, /, **fixed: Any) -> Runner:
        """`call` is the tool, and then the argument that takes the query."""
        tool, key = call.split()
        return Runner(
            name, self.command(*words), tool, lambda query: {key: query, **fixed}
        )

    def measuring(self, script: str, *words: str | Path) -> str:
        return peers.run(self.peers / "measuring/bin/python", "-c", script, *words)

    def tokens(self, runner: Runner) -> int:
        with Server(*runner.command) as server:
            tools = server.request("tools/list", {})["tools"]
        listed = self.scratch / "tools.json"
        listed.write_text(json.dumps(tools, separators=(",", ":")))
        return int(self.measuring(COUNT_TOKENS, TOKENIZER, listed))

    def heat(self, title: str, queries: list[str], *runners: Runner) -> Heat:
        """They take turns, so that all meet the same noise. The peer comes last."""
        print(title, file=sys.stderr)
        rounds = [[lap(own, queries) for own in runners] for _ in range(ROUNDS)]
        medians = (
            Figures(*map(statistics.median, zip(*map(astuple, laps))))
            for laps in zip(*rounds)
        )
        rows = zip(runners, medians)
        return Heat(title, [(own.name, got, self.tokens(own)) for own, got in rows])


COUNT_TOKENS = """
import sys, huggingface_hub, tokenizers
file = huggingface_hub.hf_hub_download(sys.argv[1], "tokenizer.json")
tokenizer = tokenizers.Tokenizer.from_file(file).compile()
print(len(tokenizer.encode(open(sys.argv[2]).read())))
"""
BARE_INDEX = """
import pathlib, re, sys, time, tantivy
began = time.perf_counter()
fields = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="en_stem")
fields = fields.add_text_field("page", stored=True, tokenizer_name="raw")
with tantivy.Index(fields.build()).writer(num_threads=2) as writer:
    for file in pathlib.Path(sys.argv[1]).rglob("*.md"):
        for text in re.split(r"(?m)^(?=#+ )", file.read_text()):
            writer.add_document(tantivy.Document(page=str(file), text=text))
print((time.perf_counter() - began) * 1000)
"""


def lap(runner: Runner, queries: list[str]) -> Figures:
    listed, answered = [], []
    for start in range(STARTS):
        began = time.perf_counter()
        with Server(*runner.command) as server:
            server.request("tools/list", {})
            listed.append((time.perf_counter() - began) * 1000)
            server.call(runner.tool, **runner.arguments(queries[0]))
            answered.append((time.perf_counter() - began) * 1000)
            if start == STARTS - 1:
                calls = (
                    server.timed(runner.tool, **runner.arguments(q)) for q in queries
                )
                times = sorted(taken for taken, _ in calls)
                resident = server.resident_mib()
    medians = map(statistics.median, (listed, answered, times))
    return Figures(*medians, times[len(times) * 99 // 100], resident)


def searching(
    race: Race, name: str, pages: Path, *more: str, server: str = "wiki"
) -> Runner:
    words = [server, f"wikiroot={pages}", *more]
    return race.ours(name, words, "search query", limit=10)


def wikis(race: Race, mdn: Path, queries: list[str]) -> list[Heat]:
    kept = f"wikiindexdir={race.scratch}/index"
    peers.run(*searching(race, "", mdn, kept).command, "--", "search", "query=a")
    unlimited = "wikirestrictprofile=off"
    few = race.scratch / "few"
    for page in random.Random(1).sample(sorted(mdn.rglob("*.md")), FEW_PAGES):
        (few / page.relative_to(mdn)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(page, few / page.relative_to(mdn))
    copy = Path(shutil.copytree(few, race.scratch / "few-rewritten"))
    return [
        race.heat(
            "Search of MDN",
            queries,
            searching(race, "wiki, kept index", mdn, kept),
            searching(race, "wiki", mdn),
            searching(race, "wiki-ops", mdn, server="wiki-ops"),
            searching(race, "wiki-safe", mdn, unlimited, server="wiki-safe"),
            peers.qmd(race.peers, mdn, race.scratch / "qmd"),
        ),
        race.heat(
            f"Search of {FEW_PAGES} of its pages",
            queries[:50],
            searching(race, "wiki", few),
            peers.basic_memory(race.peers, copy, race.scratch / "basic"),
        ),
    ]


def memories(race: Race, mdn: Path) -> Heat:
    texts, chance = memory.sentences(mdn)[: memory.REFERENCE_SIZE], random.Random(2)
    memory.fill(race.executable, str(race.scratch), texts)
    return race.heat(
        f"Search of {len(texts):,} memories",
        [memory.query(chance.choice(texts), chance) for _ in range(CALLS)],
        race.ours(
            "memory", ["memory", f"datadir={race.scratch}"], "memory_search query"
        ),
        peers.memory(race.peers, memory.fill_reference(race.scratch, texts)),
    )


def reading(race: Race, mdn: Path) -> Heat:
    return race.heat(
        "Reading a file",
        list(map(str, random.Random(1).sample(sorted(mdn.rglob("*.md")), CALLS))),
        race.ours("files", ["files", f"root={mdn}"], "read-file path"),
        peers.files(race.peers, mdn),
    )


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def fetching(race: Race, articles: Path) -> Heat:
    packed = sorted(articles.iterdir())[:10]
    (folder := race.scratch / "site").mkdir()
    for page in packed:
        (folder / page.stem).write_bytes(gzip.decompress(page.read_bytes()))
    handler = partial(Quiet, directory=folder)
    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    return race.heat(
        "Fetching an article",
        [f"http://127.0.0.1:{site.server_port}/{page.stem}" for page in packed],
        race.ours("web", ["web", "allowprivate=true"], "get-url url"),
        peers.fetch(race.peers),
    )


def telling_time(race: Race) -> Heat:
    proxy = ["proxy", "mcp=time", "mcpproxymode=flat"]
    return race.heat(
        "The time in Lisbon",
        ["Europe/Lisbon"] * CALLS,
        race.ours("time", ["time"], "current-time timezone"),
        race.ours("proxy, with time", proxy, "current-time timezone"),
        peers.time(race.peers),
    )


def unrivalled(race: Race) -> dict[str, float]:
    """The milliseconds until they list their tools."""

    def listed_ms(*words: str) -> float:
        began = time.perf_counter()
        with Server(*race.command(*words)) as server:
            server.request("tools/list", {})
            return (time.perf_counter() - began) * 1000

    return {
        words[0]: statistics.median(listed_ms(*words) for _ in range(ROUNDS * STARTS))
        for words in (["shell"], ["agent", "model=(type: ollama, model: unasked)"])
    }


def ndcg(runner: Runner, judged: Path, path_of: Callable[[Any], str]) -> float:
    relevant = defaultdict(set)
    for line in (judged / "qrels.tsv").read_text().splitlines():
        query, page, grade = line.split("\t")
        relevant[query] |= {page} if grade == "1" else set()
    worth = [1 / math.log2(place) for place in range(2, 12)]
    scores = []
    with Server(*runner.command) as server:
        for query in map(
            json.loads, (judged / "queries.jsonl").read_text().splitlines()
        ):
            if due := relevant[str(query["id"])]:
                hits = server.call(runner.tool, **runner.arguments(query["text"]))
                pages = dict.fromkeys(
                    Path(path_of(hit)).stem for hit in hits["results"]
                )
                gain = sum(own for own, page in zip(worth, pages) if page in due)
                scores.append(gain / sum(worth[: len(due)]))
    return statistics.mean(scores)


def quality(race: Race, judged: Path) -> dict[str, float]:
    (pages := race.scratch / "scifact").mkdir()
    with gzip.open(judged / "corpus.jsonl.gz") as corpus:
        for paper in map(json.loads, corpus):
            text = f"# {paper['title']}\n\n{paper['text']}\n"
            (pages / f"{paper['id']}.md").write_text(text)
    qmd = peers.qmd(race.peers, pages, race.scratch / "qmd-scifact")
    return {
        "wiki": ndcg(searching(race, "", pages), judged, lambda hit: hit["path"]),
        qmd.name: ndcg(qmd, judged, lambda hit: hit["file"]),
    }


def indexing(race: Race, mdn: Path) -> tuple[float, float]:
    """Our first answer from the launch, and bare tantivy's indexing alone."""

    def ours() -> float:
        began = time.perf_counter()
        with Server(*searching(race, "", mdn).command) as server:
            server.call("search", query="flexbox")
            return (time.perf_counter() - began) * 1000

    turns = [(ours(), float(race.measuring(BARE_INDEX, mdn))) for _ in range(ROUNDS)]
    own, bare = map(statistics.median, zip(*turns))
    return own, bare


def main(executable: str, data: Path) -> None:
    tools = os.environ.get("MINI_A_TEST_TOOLS", "~/.cache/mini-a-test-tools")
    installed = Path(tools, "peers").expanduser()
    peers.install(installed)
    with tempfile.TemporaryDirectory() as scratch:
        # The linker leaves its output cached in large pages, which count as resident whole.
        race = Race(shutil.copy(executable, scratch), installed, Path(scratch))
        with tarfile.open(data / "wikis/mdn.tar.xz") as archive:
            archive.extractall(scratch, filter="data")
        mdn = race.scratch / "mdn"
        queries = (data / "wikis/mdn-queries.txt").read_text().splitlines()
        heats = [
            telling_time(race),
            reading(race, mdn),
            memories(race, mdn),
            fetching(race, data / "formats/article-extraction/html"),
            *wikis(race, mdn, queries),
        ]
        scores = quality(race, data / "scifact")
        race_report.write(heats, unrivalled(race), indexing(race, mdn), scores)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
