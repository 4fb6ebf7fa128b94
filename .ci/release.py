"""Builds this platform's archive and MCP bundles, then the checksums and registry entries of all in the folder."""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
VERSION: str = PACKAGE["version"]
PROGRAM = "mini-a.exe" if sys.platform == "win32" else "mini-a"
REGISTRY_SCHEMA = (
    "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
)


@dataclass(frozen=True)
class Bundle:
    """A bundle starts one server. `folder` is the option for which the client asks its user."""

    server: str
    description: str
    folder: str | None = None


BUNDLES = [
    Bundle("wiki", "Search and read a folder of Markdown.", "wikiroot"),
    Bundle("files", "Read and search a folder's files, Office and PDF too.", "root"),
    Bundle("memory", "Keep what agents learn, and recall it for any of them."),
]


def output(*words: str) -> str:
    return subprocess.check_output(words, cwd=ROOT, encoding="utf-8")


def build() -> Path:
    """Only the last step differs from `cargo build --release`, so the two share their work."""
    words = "cargo rustc --release --locked --bin mini-a --message-format=json-render-diagnostics"
    messages = map(
        json.loads, output(*words.split(), "--", "-Cstrip=symbols").splitlines()
    )
    return Path(next(own["executable"] for own in messages if own.get("executable")))


def licences(platform: str) -> str:
    """Each text once, after the crates that carry it. A crate that has none is named with its licence."""
    listed = output("cargo", "tree", "--locked", "--edges=normal", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in listed.splitlines()}
    words = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform"]
    carriers = defaultdict(list)
    for crate in json.loads(output(*words, platform))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            texts = [
                file.read_text("utf-8", "replace")
                for file in files
                if file.is_file()
                and re.match("(?i)licen[cs]e|copying|notice", file.name)
            ]
            for text in texts or [f"Licence: {crate['license']}\n"]:
                carriers[text].append(f"{crate['name']} {crate['version']}")
    for file in sorted((ROOT / "servers/webui/vendor").glob("*/LICENSE*")):
        carriers[file.read_text("utf-8")].append(f"{file.parent.name} (npm)")
    return "\n".join(f"=== {', '.join(by)}\n\n{text}" for text, by in carriers.items())


def manifest(bundle: Bundle) -> dict[str, object]:
    arguments, settings = [bundle.server], {}
    if bundle.folder:
        arguments.append(f"{bundle.folder}=${{user_config.folder}}")
        settings["folder"] = {
            "type": "directory",
            "title": "Folder",
            "description": "The folder to serve. Nothing in it is changed.",
            "required": True,
        }
    return {
        "manifest_version": "0.3",
        "name": f"mini-a-{bundle.server}",
        "version": VERSION,
        "description": bundle.description,
        "author": {"name": "The mini-a authors"},
        "license": PACKAGE["license"],
        "server": {
            "type": "binary",
            "entry_point": PROGRAM,
            "mcp_config": {"command": f"${{__dirname}}/{PROGRAM}", "args": arguments},
        },
        "user_config": settings,
        "compatibility": {"platforms": [sys.platform]},
    }


def pack(executable: Path, out: Path) -> None:
    platform = output("rustc", "--print", "host-tuple").strip()
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, f"mini-a-{VERSION}-{platform}")
        shutil.copytree(ROOT / "docs", top / "docs")
        shutil.copy(executable, top / PROGRAM)
        shutil.copy(ROOT / "README.md", top)
        shutil.copy(ROOT / "LICENSE", top)
        (top / "THIRD-PARTY-LICENSES").write_text(licences(platform), "utf-8")
        kind = "zip" if sys.platform == "win32" else "gztar"
        shutil.make_archive(str(out / top.name), kind, scratch, top.name)
        for bundle in BUNDLES:
            path = out / f"mini-a-{bundle.server}-{VERSION}-{platform}.mcpb"
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
                packed.writestr("manifest.json", json.dumps(manifest(bundle), indent=2))
                for name in (PROGRAM, "LICENSE", "THIRD-PARTY-LICENSES"):
                    packed.write(top / name, name)


def describe(repository: str, out: Path) -> None:
    sums = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(out.glob(f"mini-a-*{VERSION}-*"))
    }
    lines = (f"{digest}  {name}\n" for name, digest in sums.items())
    (out / "SHA256SUMS").write_text("".join(lines), newline="\n")
    home = f"https://github.com/{repository}"
    for bundle in BUNDLES:
        name = f"mini-a-{bundle.server}"
        packages = [
            {
                "registryType": "mcpb",
                "identifier": f"{home}/releases/download/v{VERSION}/{file}",
                "fileSha256": digest,
                "transport": {"type": "stdio"},
            }
            for file, digest in sums.items()
            if file.startswith(f"{name}-{VERSION}-")
        ]
        entry = {
            "$schema": REGISTRY_SCHEMA,
            "name": f"io.github.{repository.split('/')[0]}/{name}",
            "description": bundle.description,
            "version": VERSION,
            "repository": {"url": home, "source": "github"},
            "packages": packages,
        }
        (out / f"{bundle.server}.server.json").write_text(json.dumps(entry, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "repository", help="OWNER/NAME on GitHub, whose release will hold the files"
    )
    parser.add_argument("--out", type=Path, default=ROOT / "target/dist")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--executable", type=Path, help="pack this one, and build none")
    source.add_argument("--describe", action="store_true", help="pack nothing")
    given = parser.parse_args()
    if not re.fullmatch(r"[A-Za-z0-9-]+/[\w.-]+", given.repository):
        parser.error("the repository must be written OWNER/NAME")
    given.out.mkdir(parents=True, exist_ok=True)
    if not given.describe:
        pack(given.executable or build(), given.out)
    describe(given.repository, given.out)


if __name__ == "__main__":
    main()
