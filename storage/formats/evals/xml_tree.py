"""Parses an XML file into a tree, within the limits. A DOCTYPE is refused, so no entity can be declared."""

import re
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from storage.errors import UnusableError
from storage.formats.common.limits import Limits, check_items, check_rows, too_deep

_START = re.compile(r"\s*<(\?xml\b|!--|!DOCTYPE\b|testsuites?[\s/>])")
# Test runners copy control characters, such as colour codes, from the output. XML forbids them.
_CONTROL = re.compile(r"&#(x0*1?[0-9a-fA-F]|0*([12]?\d|3[01]));|[\x00-\x08\x0b\x0c\x0e-\x1f]")


def is_xml(text: str) -> bool:
    return bool(_START.match(text))


def parse_xml(text: str, limits: Limits) -> Element:
    _check_tests(text, limits)
    builder, depth, elements, most = TreeBuilder(), 0, 0, limits.rows

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements
        depth, elements = depth + 1, elements + 1
        if depth > limits.depth:
            raise too_deep(limits)
        if elements > most:
            check_rows(elements, limits)
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = _refuse_document_type
    try:
        parser.Parse(_CONTROL.sub(" ", text.lstrip()), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        if cause in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN):
            cause = "it ends too early, so the file may be cut off"
        raise UnusableError(
            "unreadable", f"The XML is broken at line {error.lineno:,} ({cause}). Export the file again."
        ) from None
    return builder.close()


def _check_tests(text: str, limits: Limits) -> None:
    """Refuse too many tests before building the tree. A test that is listed again may be a retry."""
    if text.count("<testcase") <= limits.items:
        return
    tests: set[int] = set()

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            tests.add(hash((attributes.get("classname"), attributes.get("name"))))
            check_items(len(tests), limits)

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, _refuse_document_type
    with suppress(expat.ExpatError):
        parser.Parse(text.lstrip(), True)


def _refuse_document_type(name: str, *_: object) -> None:
    if name.lower() == "html":
        raise UnusableError("unknown_format", "This is a web page. Send the results that it was made from.")
    raise UnusableError("unreadable", "The XML has a DOCTYPE, and its entities are not expanded. Remove it.")
