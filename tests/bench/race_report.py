"""The race's tables and chart, in the manual."""

from __future__ import annotations

import math
import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
MEASURES = ["Tools listed", "First answer", "Call, p50", "Call, p99", "Memory"]
CHARTED = {0: "#2563eb", 2: "#d97706", 4: "#059669"}


@dataclass(frozen=True)
class Figures:
    listed_ms: float
    answered_ms: float
    median_ms: float
    p99_ms: float
    resident_mib: float


@dataclass(frozen=True)
class Heat:
    """Each row has a name, its figures and its tool list's tokens. The last is the peer's."""

    title: str
    rows: list[tuple[str, Figures, int]]

    def leads(self, row: int) -> list[float]:
        pairs = zip(astuple(self.rows[row][1]), astuple(self.rows[-1][1]))
        return [theirs / ours for ours, theirs in pairs]


def short(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def table(heats: list[Heat]) -> list[str]:
    lines = [f"| | {' | '.join(MEASURES)} | Tool list, tokens |", "|---" * 7 + "|"]
    for heat in heats:
        lines.append(f"| **{heat.title}** |" + " |" * 6)
        for at, (name, figures, tokens) in enumerate(heat.rows):
            units = zip(astuple(figures), ["ms"] * 4 + ["MiB"])
            cells = [f"{short(value)} {unit}" for value, unit in units]
            if at < len(heat.rows) - 1:
                name = re.sub(r"^[\w-]+", r"`\g<0>`", name)
                leads = zip(cells, heat.leads(at))
                cells = [f"{cell} ({short(lead)}×)" for cell, lead in leads]
            lines.append(f"| {name} | {' | '.join(cells)} | {tokens:,} |")
    return lines


def chart(heats: list[Heat]) -> str:
    """Bars grow from 1×, on a scale of powers of ten."""
    origin, decade, top, pitch = 310, 120, 44, 54
    bottom = top + pitch * len(heats)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y}" {style}>{words}</text>'

    parts = ['<rect width="100%" height="100%" fill="#fff"/>']
    parts.append(text(12, 22, "The peer's figure over mini-a's", 'font-weight="bold"'))
    for power in range(4):
        x = origin + decade * power
        parts.append(f'<path d="M{x} {top - 6}V{bottom}" stroke="#d1d5db"/>')
        parts.append(text(x, bottom + 16, f"{10**power:,}×", 'text-anchor="middle"'))
    for place, (measure, colour) in enumerate(CHARTED.items()):
        x = origin + decade * place
        parts.append(f'<rect x="{x}" y="12" width="11" height="11" fill="{colour}"/>')
        parts.append(text(x + 16, 22, MEASURES[measure]))
    for row, heat in enumerate(heats):
        y = top + pitch * row
        parts.append(text(12, y + 16, heat.title, 'font-weight="bold"'))
        parts.append(text(12, y + 32, f"against {heat.rows[-1][0]}", 'fill="#4b5563"'))
        for place, (measure, colour) in enumerate(CHARTED.items()):
            lead, own_y = heat.leads(0)[measure], y + 14 * place
            end = origin + decade * math.log10(lead)
            bar = f"M{origin} {own_y + 6}H{end:.0f}"
            parts.append(f'<path d="{bar}" stroke="{colour}" stroke-width="12"/>')
            parts.append(text(max(end, origin) + 5, own_y + 10, f"{short(lead)}×"))
    size = f'viewBox="0 0 760 {bottom + 28}" font-family="sans-serif" font-size="12"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"]
    )


def write(
    heats: list[Heat],
    unrivalled: dict[str, float],
    indexing: tuple[float, float],
    scores: dict[str, float],
) -> None:
    quickest = min(heat.rows[-1][1].listed_ms for heat in heats)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    own, bare = indexing
    lines = [
        *table(heats),
        "",
        *(
            f"- `{name}` lists its tools after {short(ms)} ms, {short(quickest / ms)}× sooner than the quickest peer above."
            for name, ms in unrivalled.items()
        ),
        f"- `wiki` indexes MDN and answers in {short(own)} ms. Bare tantivy indexes it in {short(bare)} ms: a ratio of {own / bare:.2f}.",
        f"- nDCG@10 on SciFact: {', '.join(f'{name} {score:.3f}' for name, score in scores.items())}.",
        f"- The machine: {os.cpu_count()} cores of {cpu[1] if cpu else 'an unnamed processor'}.",
    ]
    print("\n".join(lines))
    (DOCS / "race.svg").write_text(chart(heats))
    page = DOCS / "performance.md"
    before, _, after = re.split(r"<!-- /?race -->", page.read_text())
    page.write_text(
        "\n".join([f"{before}<!-- race -->", *lines, f"<!-- /race -->{after}"])
    )
