"""An Open Packaging Conventions file, to which raw XML is added where a library lacks a feature."""

from __future__ import annotations

import io
import posixpath
import zipfile
from collections.abc import Callable
from pathlib import Path

OPEN_XML = "http://schemas.openxmlformats.org"
MICROSOFT = "http://schemas.microsoft.com/office"
RELATIONSHIPS = f"{OPEN_XML}/officeDocument/2006/relationships"
NAMESPACES = {
    "a": f"{OPEN_XML}/drawingml/2006/main",
    "c": f"{OPEN_XML}/drawingml/2006/chart",
    "dgm": f"{OPEN_XML}/drawingml/2006/diagram",
    "dsp": f"{MICROSOFT}/drawing/2008/diagram",
    "m": f"{OPEN_XML}/officeDocument/2006/math",
    "mc": f"{OPEN_XML}/markup-compatibility/2006",
    "o": "urn:schemas-microsoft-com:office:office",
    "p": f"{OPEN_XML}/presentationml/2006/main",
    "pic": f"{OPEN_XML}/drawingml/2006/picture",
    "r": RELATIONSHIPS,
    "v": "urn:schemas-microsoft-com:vml",
    "w": f"{OPEN_XML}/wordprocessingml/2006/main",
    "w14": f"{MICROSOFT}/word/2010/wordml",
    "w15": f"{MICROSOFT}/word/2012/wordml",
    "wp": f"{OPEN_XML}/drawingml/2006/wordprocessingDrawing",
    "wpg": f"{MICROSOFT}/word/2010/wordprocessingGroup",
    "wps": f"{MICROSOFT}/word/2010/wordprocessingShape",
}
XMLNS = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
CONTENT_TYPES = "[Content_Types].xml"
NO_TYPES = f"""<Types xmlns="{OPEN_XML}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/></Types>"""
NO_RELATIONSHIPS = (
    f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships"></Relationships>'
)


class Package:
    def __init__(self, extension: str) -> None:
        self.extension = extension
        self.parts = {CONTENT_TYPES: NO_TYPES.encode()}

    @staticmethod
    def saved_by(save: Callable[[io.BytesIO], None], extension: str) -> Package:
        file = io.BytesIO()
        save(file)
        package = Package(extension)
        with zipfile.ZipFile(file) as archive:
            package.parts = {name: archive.read(name) for name in archive.namelist()}
        return package

    def add(self, name: str, content_type: str, content: str | bytes) -> None:
        """A `content_type` without a slash is one of ECMA-376's, such as `drawingml.chart`."""
        if "/" not in content_type:
            content_type = (
                f"application/vnd.openxmlformats-officedocument.{content_type}+xml"
            )
        if isinstance(content, str):
            content = f'<?xml version="1.0" encoding="UTF-8"?>\n{content}'.encode()
        self.parts[name] = content
        override = f'<Override PartName="/{name}" ContentType="{content_type}"/>'
        self.insert(CONTENT_TYPES, override, before="</Types>")

    def relate(self, source: str, identifier: str, kind: str, target: str) -> None:
        """`target` is a part's name or an address. A `kind` that is no address is ECMA-376's."""
        folder, file = posixpath.split(source)
        name = posixpath.join(folder, "_rels", f"{file}.rels")
        self.parts.setdefault(name, NO_RELATIONSHIPS.encode())
        kind = kind if ":" in kind else f"{RELATIONSHIPS}/{kind}"
        if ":" in target:
            place = f'Target="{target}" TargetMode="External"'
        else:
            place = f'Target="{posixpath.relpath(target, folder or ".")}"'
        relationship = f'<Relationship Id="{identifier}" Type="{kind}" {place}/>'
        self.insert(name, relationship, before="</Relationships>")

    def replace(self, name: str, old: str, new: str) -> None:
        xml = self.parts[name].decode()
        assert old in xml, f"{name} has no {old}"
        self.parts[name] = xml.replace(old, new, 1).encode()

    def insert(self, name: str, xml: str, *, before: str) -> None:
        self.replace(name, before, xml + before)

    def save(self, file: Path) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self.parts.items():
                archive.writestr(name, content)
