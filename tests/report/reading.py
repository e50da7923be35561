"""Reading a report as its user would."""

import re
from html import unescape
from xml.etree import ElementTree


def page_text(path):
    body = path.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", "", body)).split())


def figure_names(path):
    return re.findall(r'<figure id="([^"]+)"', path.read_text(encoding="utf-8"))


def figure_texts(record, name):
    tree = ElementTree.parse(record.folder / f"figures/{name}.svg")
    return [node.text for node in tree.iterfind(".//{*}text")]
