"""Extract main text with one library: `text_extractors.py NAME PAGES TEXTS`.

The files are JSON Lines. A page is `[url, html]`, and a text is `[text, CPU seconds]`.
No texts are written if the library is not installed.
"""

import json
import sys
import time
from importlib.util import find_spec
from pathlib import Path


def crawler_project():
    from selectolax.lexbor import LexborHTMLParser

    from crawler_project.extract.markdown import page_markdown

    def markdown(url, html):
        tree = LexborHTMLParser(html)
        title = tree.css_first("head > title")
        return page_markdown(tree, url, title and title.text(strip=True), lambda note: None)

    return markdown


def trafilatura():
    from trafilatura import extract

    return lambda url, html: extract(html, url, output_format="markdown", include_comments=False)


def rs_trafilatura():
    from rs_trafilatura import extract

    # Its plain text scores higher than its Markdown.
    return lambda url, html: extract(html, url=url).main_content


def resiliparse():
    from resiliparse.extract.html2text import extract_plain_text

    return lambda url, html: extract_plain_text(html, main_content=True, alt_texts=False)


def main(name: str, pages: Path, texts: Path) -> None:
    with pages.open() as lines, texts.open("w") as output:
        if not find_spec(name):
            return
        libraries = (crawler_project, trafilatura, rs_trafilatura, resiliparse)
        extract = next(each for each in libraries if each.__name__ == name)()
        extract("https://example.com/", "<p>The first call loads what it needs.")
        for url, html in map(json.loads, lines):
            began = time.process_time()
            text = extract(url, html) or ""
            print(json.dumps([text, time.process_time() - began]), file=output)


if __name__ == "__main__":
    main(sys.argv[1].replace("-", "_"), Path(sys.argv[2]), Path(sys.argv[3]))
