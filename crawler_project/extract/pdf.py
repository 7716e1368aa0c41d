"""The text and the metadata of a PDF."""

import re
from contextlib import closing
from datetime import datetime

import pypdfium2
from pypdfium2 import raw

from crawler_project.model.text import Extracted
from crawler_project.rules.documents import MAX_TEXT_LENGTH

_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_DATE = re.compile(r"(?:D:)?(\d{8})(?:(\d{6})(Z|[+-]\d\d'?\d\d|[+-]\d\d)?)?")
# PDFium puts one of these in the place of a hyphen that breaks a word at the end of a line.
_HYPHENS = re.compile("[\x02\ufffe]")
# A line that starts this many times its height below the last one starts a paragraph.
_PARAGRAPH_GAP = 1.6


def read_pdf(body: bytes) -> Extracted:
    try:
        with closing(pypdfium2.PdfDocument(body)) as pdf:
            result = _read_pages(pdf)
            result.title, result.description, result.author, created = (
                _property(pdf, name) for name in ("Title", "Subject", "Author", "CreationDate")
            )
            result.published = _iso_date(created or "")
            return result
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            return Extracted(error="locked: the PDF needs a password")
        return Extracted(error="broken: the file cannot be read as a PDF")


def _read_pages(pdf: pypdfium2.PdfDocument) -> Extracted:
    texts, length, scanned, broken = [], 0, 0, 0
    for number in range(len(pdf)):
        try:
            with closing(pdf[number]) as page, closing(page.get_textpage()) as characters:
                if text := _paragraphs(characters):
                    texts.append(text)
                    length += len(text)
                else:
                    scanned += any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        except pypdfium2.PdfiumError:
            broken += 1
        if length > MAX_TEXT_LENGTH:
            break
    error = None
    if broken:
        error = f"broken: {broken} of the PDF's {len(pdf)} pages cannot be read"
    elif scanned > len(texts):  # a cover or a plate does not make it a scan
        error = f"scanned: {scanned} of the PDF's {len(pdf)} pages are images without text"
    elif not texts:
        error = "empty: the PDF has no text; it may be blank, or scanned and traced"
    return Extracted("\n\n".join(texts) or None, error)


def _paragraphs(characters: pypdfium2.PdfTextPage) -> str:
    """Return a page's lines, with an empty one wherever the page leaves room between two."""
    lines, at, count, above = [], 0, characters.count_chars(), None
    for line in characters.get_text_range().split("\r\n"):
        if line.strip() and at + len(line) <= count:
            _, bottom, _, top = characters.get_charbox(at, loose=True)
            if above is not None and above - bottom > _PARAGRAPH_GAP * (top - bottom) > 0:
                lines.append("")
            lines.append(line.rstrip())
            above = characters.get_charbox(at + len(line) - 1, loose=True)[1]
        elif line.strip():
            lines.append(line.rstrip())
        at += len(line) + len("\r\n")
    return _HYPHENS.sub("", "\n".join(lines)).strip()


def _property(pdf: pypdfium2.PdfDocument, name: str) -> str | None:
    try:
        return str(pdf.get_metadata_value(name))
    except UnicodeDecodeError:
        return None


def _iso_date(written: str) -> str | None:
    if not (match := _DATE.match(written.strip())):
        return None
    day, time, zone = match.groups("")
    try:
        moment = datetime.fromisoformat(f"{day}T{time or '00'}{zone}".replace("'", ""))
    except ValueError:
        return None
    return moment.isoformat() if time else moment.date().isoformat()
