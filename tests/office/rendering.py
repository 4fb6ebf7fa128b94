"""What LibreOffice draws of a file: it makes a PDF, and Poppler gives that PDF's words."""

from __future__ import annotations

import hashlib
import html
import json
import os
import re
import shutil
import signal
import subprocess
import unicodedata
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tokens import tokens

WRITER, CALC, IMPRESS = "writer_pdf_Export", "calc_pdf_Export", "impress_pdf_Export"
FILTERS = {
    **dict.fromkeys([".docx", ".docm", ".dotx", ".odt"], WRITER),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], CALC),
    **dict.fromkeys([".pptx", ".pptm", ".ppsx", ".odp"], IMPRESS),
}
# Forms are drawn as text, comments become annotations, and each slide gets a page of notes.
EXPORT = {"ExportFormFields": False, "ExportNotes": True, "ExportNotesPages": True}
# A file's links to pictures and data elsewhere are not followed.
PROFILE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop></item></oor:items>"""
FILES_A_RUN = 40
SECONDS_A_RUN = 180

WORD = re.compile(r'<word xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)">(.*?)<')
ANNOTATION = re.compile(rb"/Subtype ?/Text\b.*?/Contents ?<([0-9A-F]+)>")
# The PDF keeps the Symbol font's own codes, from U+F000. These are its letters and common signs.
SYMBOL_FONT = {
    0xF000 + ord(code): shown
    for code, shown in zip(
        "abdglmpsDSW-\xa3\xb3\xb0\xb1\xb4\xb9\xbb\xae\xa5",
        "αβδγλμπσΔΣΩ−≤≥°±×≠≈→∞",
        strict=True,
    )
}
PRIVATE_USE = re.compile("[\ue000-\uf8ff]")
BULLET = re.compile(r"^(?:[•◦▪■●○➢–]\s*|o\s+)")


def render(files: list[Path], work: Path) -> dict[Path, Path]:
    """The PDF of each file that LibreOffice can open. One from an earlier run is used again."""
    folder = work / "renderings"
    (folder / "profile/user").mkdir(parents=True, exist_ok=True)
    (folder / "profile/user/registrymodifications.xcu").write_text(PROFILE)
    copies = {
        file: folder / (fingerprint(file) + file.suffix.lower()) for file in files
    }
    waiting: dict[str, list[Path]] = {}
    for file, copy in copies.items():
        if not copy.with_suffix(".pdf").exists():
            copy_without_markup(file, copy)
            waiting.setdefault(FILTERS[copy.suffix], []).append(copy)
    for export_filter, queue in waiting.items():
        while queue:
            batch, queue = queue[:FILES_A_RUN], queue[FILES_A_RUN:]
            export(batch, export_filter, folder)
            # The first file without a PDF may have ended the run, so the rest go again.
            left = [copy for copy in batch if not copy.with_suffix(".pdf").exists()]
            queue = left[1:] + queue
    pdfs = {file: copy.with_suffix(".pdf") for file, copy in copies.items()}
    return {file: pdf for file, pdf in pdfs.items() if pdf.exists()}


def fingerprint(file: Path) -> str:
    """It leaves out the times that a package holds, so a sample keeps it when built anew."""
    try:
        with zipfile.ZipFile(file) as package:
            parts = [
                part for part in package.infolist() if "core." not in part.filename
            ]
            content = repr([(part.filename, part.CRC) for part in parts]).encode()
    except zipfile.BadZipFile:
        content = file.read_bytes()
    return hashlib.sha256(content).hexdigest()[:20]


def copy_without_markup(file: Path, copy: Path) -> None:
    """Sets a Word file's view to the one that shows its tracked changes as accepted."""
    view = rb'\g<0><w:revisionView w:markup="0" w:insDel="0"/>'
    try:
        with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy, "w") as target:
            settings = source.read("word/settings.xml")
            settings = re.sub(rb"<w:revisionView[^>]*/>", b"", settings)
            settings = re.sub(rb"<w:settings[^>]*(?<!/)>", view, settings)
            for name in source.namelist():
                is_settings = name == "word/settings.xml"
                target.writestr(name, settings if is_settings else source.read(name))
    except (zipfile.BadZipFile, KeyError):
        shutil.copyfile(file, copy)


def export(files: list[Path], export_filter: str, folder: Path) -> None:
    options = {
        name: {"type": "boolean", "value": json.dumps(value)}
        for name, value in EXPORT.items()
    }
    command = ["soffice", f"-env:UserInstallation={(folder / 'profile').as_uri()}"]
    command += ["--headless", "--norestore"]
    command += ["--convert-to", f"pdf:{export_filter}:{json.dumps(options)}"]
    with subprocess.Popen(
        [*command, "--outdir", folder, *files],
        env={**os.environ, "LC_ALL": "C.UTF-8", "TZ": "UTC"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as office:
        try:
            office.wait(SECONDS_A_RUN)
        except subprocess.TimeoutExpired:
            os.killpg(office.pid, signal.SIGKILL)


@dataclass
class Word:
    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def is_beside(self, before: Word) -> bool:
        overlap = min(self.bottom, before.bottom) - max(self.top, before.top)
        return overlap > min(self.height, before.height) / 2 and self.left > before.left

    def continues(self, before: Word) -> bool:
        """Poppler ends a word where the size changes. Only raised or lowered text starts one."""
        shift = (self.bottom - self.height / 5) - (before.bottom - before.height / 5)
        gap = self.left - before.right
        return max(abs(shift), abs(gap)) < self.height / 10


def words_of(page: str) -> list[Word]:
    words: list[Word] = []
    for *box, escaped in WORD.findall(page):
        text = PRIVATE_USE.sub("", html.unescape(escaped).translate(SYMBOL_FONT))
        if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text):
            text = text[::-1]
        word = Word(text, *map(float, box))
        if words and word.continues(words[-1]):
            words[-1].text += word.text
            words[-1].right = word.right
        elif text:
            words.append(word)
    return words


def by_rows(words: list[Word]) -> list[Word]:
    """Calc draws the cells with links or mixed fonts last. This puts each back in its row."""
    rows: list[list[Word]] = []
    for word in words:
        row = next((row for row in reversed(rows) if word.is_beside(row[-1])), None)
        if row is None:
            rows.append([word])
        else:
            row.append(word)
    return [word for row in rows for word in row]


def lines_of(words: list[Word]) -> list[str]:
    lines: list[str] = []
    for before, word in zip([None, *words], words):
        if before and word.is_beside(before):
            lines[-1] += f" {word.text}"
        else:
            lines.append(word.text)
    return [BULLET.sub("", line) for line in lines]


@dataclass
class Rendering:
    pages: list[list[Word]]
    notes_pages: list[list[Word]]
    comments: list[str]

    @staticmethod
    def of(pdf: Path, source: Path) -> Rendering:
        command = ["pdftotext", "-q", "-raw", "-bbox", str(pdf), "-"]
        boxes = subprocess.run(command, capture_output=True, check=True).stdout
        pages = [words_of(page) for page in boxes.decode().split("<page ")[1:]]
        comments = [
            bytes.fromhex(text.decode()).decode("utf-16", "replace")
            for text in ANNOTATION.findall(pdf.read_bytes())
        ]
        program = FILTERS[source.suffix.lower()]
        if program == CALC:
            pages = [by_rows(page) for page in pages]
        end = len(pages) // 2 if program == IMPRESS else len(pages)
        return Rendering(pages[:end], pages[end:], comments)

    def page_lines(self) -> list[str]:
        return [line for page in self.pages for line in lines_of(page)]

    def notes_lines(self) -> list[str]:
        return [line for page in self.notes_pages for line in lines_of(page)]

    def lines(self) -> list[str]:
        return self.page_lines() + self.comments + self.notes_lines()

    def tokens(self) -> Counter[str]:
        """A page of notes draws its slide again, which does not count twice."""
        slides = tokens("\n".join(self.page_lines() + self.comments))
        return slides | tokens("\n".join(self.notes_lines()))
