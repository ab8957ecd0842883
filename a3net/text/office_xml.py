"""The XML parts of an Office file, which is a zip."""

import posixpath
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


class Link(NamedTuple):
    kind: str  # such as "styles"
    part: str


def related(archive: zipfile.ZipFile, part: str = "") -> dict[str, Link]:
    """The parts that a part refers to, by their ids. With no `part`, those of the file."""
    folder, name = posixpath.split(part)
    present = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    listing = present.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
    links = {}
    for link in parse(archive, listing) if listing else ():
        target = posixpath.normpath(posixpath.join(folder, link.get("Target", "")))
        if found := present.get(target.lstrip("/").lower()):
            links[link.get("Id", "")] = Link(posixpath.basename(link.get("Type", "")), found)
    return links


def main_part(archive: zipfile.ZipFile) -> str:
    return next((part for kind, part in related(archive).values() if kind == "officeDocument"), "")


def parse(archive: zipfile.ZipFile, part: str) -> Element:
    """Without namespaces, which differ between Office's two dialects."""
    root = ElementTree.fromstring(archive.read(part))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
    return root


def value_of(element: Element, path: str) -> str:
    found = element.find(path)
    return "" if found is None else found.get("val", "")


def is_on(element: Element, path: str) -> bool:
    return element.find(path) is not None and value_of(element, path) not in ("0", "false", "off")
