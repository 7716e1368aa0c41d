"""Turn HTML into CommonMark with pipe tables. Importing this needs the `markdown` extra."""

import re
from collections.abc import Callable
from textwrap import indent
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

from crawler_project.extract.markup_limits import VOID
from crawler_project.rules import urls

# Each level of these indents every line within it once more.
MAX_INDENTS = 20
_INDENTING = ("li", "blockquote")
_MAX_SPAN = 50
_VOID = {name.decode() for name in VOID}
_START_TAG = re.compile(r'<([a-z][^\s/>]*+)(?:[^">]++|"[^"]*+")*+>')
_MARKUP = re.compile(
    r"[\\`*\[\]]|(?<![^\W_])_|_(?![^\W_])|<(?=[A-Za-z/!?]|$)|&(?=#?\w+;)|~(?=~)"
    r"|^(?:#(?=#* )|>|[-+](?= |--))"
)
_LIST_NUMBER = re.compile(r"^(\d{1,9})(?=[.)] )")
_LANGUAGE = re.compile(r"(?:language|lang|highlight(?:-source)?)-([\w+#-]+)")
_NOT_LANGUAGES = {"default", "none", "text", "plaintext"}


def to_markdown(html: str, base: str, title: str | None, note: Callable[[str], None]) -> str:
    """Convert well-formed HTML with links relative to `base`. `title` heads it if nothing does.

    `note` is told what could not be kept.
    """
    soup = BeautifulSoup(f"<div>{_START_TAG.sub(_self_closed, html)}</div>", "html.parser")
    if title and not soup.find(["h1", "h2"]):
        soup.insert(0, soup.new_tag("h1", string=title))
    for tag in soup.find_all(["a", "img", "video", "source"]):
        _make_absolute(tag, base)
    for tag in soup.find_all(["tt", "var", "table", "ol", "main", "header", "footer", "aside"]):
        _simplify(tag)
    if _limit_indents(soup):
        note(f"its Markdown indents lists and quotes {MAX_INDENTS} times at most")
    converter = _Converter(heading_style=ATX, wrap=True, wrap_width=None, sup_symbol="<sup>")
    return converter.convert_soup(soup).strip()


def _self_closed(tag: re.Match[str]) -> str:
    """Beautiful Soup keeps a list of each `<br>` that is not, and searches it at every end tag."""
    return tag[0][:-1] + "/>" if tag[1] in _VOID else tag[0]


def _limit_indents(soup: Tag) -> bool:
    """Turn list items and quotes that are too deep into plain blocks. Return whether any were."""
    any_too_deep = False
    pending = [(soup, 0)]
    while pending:
        tag, indents = pending.pop()
        indents += tag.name in _INDENTING
        if indents > MAX_INDENTS and tag.name in _INDENTING:
            tag.name, any_too_deep = "div", True
        pending += [(child, indents) for child in tag.contents if isinstance(child, Tag)]
    return any_too_deep


def _make_absolute(tag: Tag, base: str) -> None:
    tag.attrs.pop("title", None)
    for name in tag.attrs.keys() & {"href", "src", "poster"}:
        written = str(tag.attrs.pop(name)).strip()
        if url := urls.parse(written, base):
            url = urls.split_userinfo(url)[0]
        elif written.startswith(("mailto:", "tel:", "ftp:")):
            url = written
        else:
            continue
        tag[name] = re.sub(r"[\x00-\x20()<>\\|]", lambda char: f"%{ord(char[0]):02X}", url)


def _simplify(tag: Tag) -> None:
    """Restate an element in the terms that Markdown has."""
    if tag.name == "table":
        _simplify_table(tag)
    elif tag.name == "ol":
        start = _number(tag, "start")
        for number, item in enumerate(tag.find_all("li", recursive=False), start):
            item["data-bullet"] = f"{number}."
    else:
        tag.name = {"tt": "code", "var": "em"}.get(tag.name, "div")


def _number(tag: Tag, attribute: str) -> int:
    value = str(tag.get(attribute, ""))
    return int(value) if re.fullmatch(r"[0-9]{1,8}", value) else 1


def _simplify_table(table: Tag) -> None:
    groups = table.find_all(["thead", "tbody", "tfoot"], recursive=False)
    rows = [row for group in groups for row in group.find_all("tr", recursive=False)]
    grid = [list(row.find_all(["td", "th"], recursive=False)) for row in rows]
    is_layout = (
        table.get("role") == "presentation"
        or all(len(cells) < 2 for cells in grid)
        or table.find(["table", "h1", "h2", "h3"])
        or (table.find(["pre", "ul", "ol"]) and not table.find("th"))
    )
    if is_layout:
        for part in [table, *groups, *rows, *(cell for cells in grid for cell in cells)]:
            part.name = "div"
    else:
        _spell_out_spans(grid)


def _spell_out_spans(grid: list[list[Tag]]) -> None:
    """Note on each cell how many empty ones go around it, to keep every value in its column."""
    taken_until: dict[int, int] = {}
    for row, cells in enumerate(grid):
        column = 0
        for cell in cells:
            start = column
            while taken_until.get(column, 0) > row and column - start < _MAX_SPAN:
                column += 1
            width = min(_number(cell, "colspan"), _MAX_SPAN) or 1
            cell["data-before"], cell["data-width"] = str(column - start), str(width)
            for covered in range(column, column + width):
                taken_until[covered] = row + _number(cell, "rowspan")
            column += width


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def _language(pre: Tag) -> str:
    wrapper = pre.parent
    for tag in (pre.find("code"), pre, wrapper, wrapper and wrapper.parent):
        for name in tag.get_attribute_list("class") if tag else []:
            if (match := _LANGUAGE.fullmatch(name)) and match[1] not in _NOT_LANGUAGES:
                return match[1]
    return ""


class _Converter(MarkdownConverter):
    """markdownify, with output that survives pipes in cells and backticks in listings."""

    def escape(self, text: str, parent_tags: Any) -> str:
        text = _MARKUP.sub(r"\\\g<0>", text)
        return text if parent_tags & {"_inline", "a"} else _LIST_NUMBER.sub(r"\1\\", text)

    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        code = text.lstrip("\n").rstrip()
        if not code:
            return ""
        if "_inline" in parent_tags:
            fence = _fence(code, 1)
            lines = filter(str.strip, code.splitlines())
            return " " + "<br>".join(f"{fence} {line} {fence}" for line in lines) + " "
        fence = _fence(code, 3)
        return f"\n\n{fence}{_language(el)}\n{code}\n{fence}\n\n"

    def convert_br(self, el: Tag, text: str, parent_tags: Any) -> str:
        if "pre" in parent_tags:
            return "\n" + text
        return (" " if "_inline" in parent_tags else "  \n") + text

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        alt = self.escape(" ".join(str(el.get("alt", "")).split()), {"_inline"})
        return f"![{alt}]({el['src']})" if el.get("src") and "pre" not in parent_tags else alt

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        bullet = f"{el.get('data-bullet', '-')} "
        text = indent(text.strip(), " " * len(bullet)).lstrip()
        return f"{bullet}{text}\n" if text else ""

    def convert_dd(self, el: Tag, text: str, parent_tags: Any) -> str:
        # CommonMark has no definition lists, and would read an indented definition as code.
        return f" {text.strip()} " if "_inline" in parent_tags else f"\n\n{text.strip()}\n\n"

    convert_summary = convert_figure = convert_address = convert_center = convert_dd

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        before = int(str(el.get("data-before", "0")))
        text = " ".join(text.split()).replace("|", r"\|")
        return " |" * before + f" {text}" + " |" * _number(el, "data-width")

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"|{text}\n" if text else ""

    def convert_caption(self, el: Tag, text: str, parent_tags: Any) -> str:
        return " ".join(text.split()).lstrip("|") + "\n"

    def convert_table(self, el: Tag, text: str, parent_tags: Any) -> str:
        lines = text.strip().split("\n")
        caption = "".join(f"{line}\n\n" for line in lines if not line.startswith("|"))
        rows = [line for line in lines if line.startswith("|")]
        if not rows:
            return caption
        width = max(row.count(" |") for row in rows)
        first_row = el.find("tr")
        has_header = el.find("thead") or (first_row and not first_row.find("td"))
        header = rows.pop(0) if has_header else "|"
        header += " |" * (width - header.count(" |"))
        return "\n\n" + caption + "\n".join([header, "|" + " --- |" * width, *rows]) + "\n\n"
