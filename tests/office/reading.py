"""Our text of a file, and what is left of it without Markdown's own marks."""

from __future__ import annotations

import json
import re
import subprocess
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# An escaped character waits in a private plane, where no pattern takes it for a mark.
ESCAPED = 0xF0000
UNESCAPE = {ESCAPED + code: code for code in range(128)}
FORMULA = re.compile(
    r"\$\$(.+?)\$\$|(?<![\\\w])\$(?![\s(])([^$|\n]*[^\s$|(-])\$(?![\d(])"
)
LATEX_SIGNS = dict(
    re.findall(
        r"(\w+):(\S)",
        """times:× cdot:· pm:± le:≤ leq:≤ ge:≥ geq:≥ ne:≠ neq:≠ approx:≈ infty:∞
        to:→ rightarrow:→ sum:∑ prod:∏ int:∫ partial:∂ in:∈ lambda:λ
        sqrt:√ underbrace:⏟""",
    )
)
# None of these is the document's text, so none may stand in for a word that is lost.
MARKS = [
    (r"<!--.*?-->|\[not read: [^\]]*\]|!\[[^\]]*\]\([^)]*\)", " "),
    (r"^\[\^[^\]]*\]:|\[\^comment-\d+\]|\(merged[a-z ]*\)|^(?:\| --- )+\|$", " "),
    (r"\[\^([^\]-]*)(?:-\d+)?\]", r" \1 "),
    (r"\[([^\]]*)\]\([^)]*\)", r"\1"),
    (r"[\^_]\(([^)]*)\)", r" \1 "),
    (r"^[ >]*(?:#+ |\* )*", ""),
    (r"\*+(?=\S)|(?<=\S)\*+|~~|`", ""),
    (r"(?<=\w)\^", " "),
]


class Refused(Exception):
    pass


@dataclass
class Reading:
    markdown: str
    warnings: str

    @cached_property
    def text(self) -> str:
        """Tables keep their `|` and `<br>`."""
        text = FORMULA.sub(lambda found: spelled(found[1] or found[2]), self.markdown)
        text = re.sub(r"\\([!-/:-@\[-`{-~])", lambda c: chr(ESCAPED + ord(c[1])), text)
        for mark, replacement in MARKS:
            text = re.sub(mark, replacement, text, flags=re.MULTILINE)
        return text.translate(UNESCAPE)

    def running_text(self) -> str:
        return self.text.replace("<br>", " ").replace("|", " ")

    def lines(self) -> list[str]:
        """A table gives its rows, and also each line of each cell."""
        lines = self.running_text().splitlines() + re.split(r"\||<br>|\n", self.text)
        return [line.strip().removeprefix("•") for line in lines]

    def cells(self) -> list[tuple[int, int, str]]:
        """The line, the column and the text of each cell of each table."""
        return [
            (row, column, cell.strip())
            for row, line in enumerate(self.text.splitlines())
            if line.startswith("|")
            for column, cell in enumerate(line.split("|"))
        ]


def spelled(latex: str) -> str:
    """A formula's letters, numbers and signs as they are drawn."""

    def command(found: re.Match[str]) -> str:
        name = found[1]
        case = "CAPITAL" if name[0].isupper() else "SMALL"
        try:
            return f" {unicodedata.lookup(f'GREEK {case} LETTER {name}')} "
        except KeyError:
            return f" {LATEX_SIGNS.get(name, name)} "

    text = re.sub(r"\\([A-Za-z]+)", command, latex)
    return re.sub(r"[{}^_&\\]", " ", text)


def through_server(executable: str, file: Path) -> Reading:
    """Calls `read-file` until a reply has no `next`, with none of the caller's settings."""
    markdown, warnings = "", []
    arguments = {"path": file.name}
    while arguments:
        command = [executable, "files", f"root={file.parent}", "--", "read-file"]
        command += [f"{key}={value}" for key, value in arguments.items()]
        reply = json.loads(run(command, environment={}).stdout)
        markdown += reply.get("content", "")
        warnings += reply.get("warnings", [])
        arguments = reply.get("next")
    return Reading(markdown, " ".join(dict.fromkeys(warnings)))


def through_command(command: list[str], file: Path) -> Reading:
    ran = run([*command, str(file)])
    # A file's name may have a word that its warnings are searched for.
    warnings = " ".join(ran.stderr.replace(str(file), "").split())
    if warnings and not ran.stdout:
        raise Refused(warnings)
    return Reading(ran.stdout, warnings)


def run(
    command: list[str], environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    ran = subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", check=False
    )
    if ran.returncode:
        raise Refused(" ".join((ran.stdout + ran.stderr).split()))
    return ran
