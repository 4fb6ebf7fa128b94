"""Looks in our text for each word and number that LibreOffice draws of Office files.

With no folder, the files are those that `samples/` builds, and every check applies. Files
from a folder declare no exceptions, so their axis ticks and unstored results are listed too.
It needs `soffice` and `pdftotext`, and exits with 1 if a file fails.
"""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import checks
import reading
import rendering
import samples

Reader = Callable[[Path], reading.Reading]


def build(folder: Path, pattern: str) -> dict[Path, samples.Sample]:
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for sample in samples.load():
        package = sample.build()
        file = folder / f"{sample.build.__name__}.{package.extension}"
        assert file not in files, f"two samples are named {file.name}"
        if file.match(pattern):
            package.save(file)
            files[file] = sample
    return files


def office_files(folder: Path, pattern: str) -> list[Path]:
    found = sorted(folder.resolve().rglob(pattern))
    return [file for file in found if file.suffix.lower() in rendering.FILTERS]


def compare(files: dict[Path, samples.Sample | None], read: Reader, work: Path) -> int:
    """Prints each file's faults, and gives the number of files that have any."""
    pdfs = rendering.render(list(files), work)
    failed = skipped = compared = 0
    for file, sample in files.items():
        if file not in pdfs:
            if sample:
                sys.exit(f"LibreOffice cannot render {file.name}.")
            print(f"{file.name}: skipped, since LibreOffice cannot render it")
            skipped += 1
            continue
        drawn = rendering.Rendering.of(pdfs[file], file)
        compared += drawn.tokens().total()
        try:
            ours = read(file)
        except reading.Refused as error:
            faults = [f"not read: {error}"]
        else:
            (work / f"{file.name}.md").write_text(ours.markdown)
            if sample is None:
                faults = checks.of_any_file(drawn, ours)
            else:
                faults = checks.of_sample(sample, file, drawn, ours)
        (work / f"{file.name}.txt").write_text("\n".join(drawn.lines()) + "\n")
        failed += bool(faults)
        for fault in faults:
            print(f"{file.name}: {fault}")
    count = len(files) - skipped
    print(f"{count - failed} of {count} files agree, on {compared} words and numbers")
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    reader = parser.add_mutually_exclusive_group(required=True)
    reader.add_argument("--executable", help="mini-a, whose `files` server reads")
    reader.add_argument(
        "--command",
        help="is given a file, and prints its Markdown, with the warnings on stderr",
    )
    parser.add_argument("--folder", type=Path, help="Office files, at any depth")
    parser.add_argument("--only", default="*", help="a glob for the files' names")
    parser.add_argument(
        "--keep",
        type=Path,
        help="a folder for the samples, both texts, and renderings to use again",
    )
    options = parser.parse_args()
    if options.executable:
        read = partial(reading.through_server, options.executable)
    else:
        read = partial(reading.through_command, shlex.split(options.command))
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        if options.folder:
            files = dict.fromkeys(office_files(options.folder, options.only))
        else:
            files = build(work / "samples", options.only)
        if not files:
            sys.exit("There is no file to compare.")
        sys.exit(1 if compare(files, read, work) else 0)


if __name__ == "__main__":
    main()
