"""Documents with text, for the tests of `--text` and `--markdown`."""

from datetime import UTC, datetime

from crawler_project.model.text import Document

NOW = datetime(2030, 5, 6, 7, 8, 9, tzinfo=UTC)
IMAGE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
# The hashes fit no password.
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"


def document(body, kind="html", url="https://example.com/docs/page.html", **more):
    body = body.encode(errors="replace") if isinstance(body, str) else body
    return Document(kind, url, body, NOW, **more)


def prose(topic):
    return f"<p>A kiln for {topic} is fired slowly, and is then left to cool for a whole day.</p>"


def line(text, y=720):
    return f"BT /F1 12 Tf 72 {y} Td ({text}) Tj ET "


def pdf(*pages, info="", trailer="", forms=()):
    """Each page is a content stream. Each of `forms` is too, and is drawn by `/X{number} Do`."""
    names = "".join(f"/X{n} {5 + n} 0 R" for n in range(len(forms)))
    resources = f"/Resources<</Font<</F1 3 0 R>>/XObject<<{names}>>>>"
    first = 5 + len(forms)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        f"<<{info}>>",
        *(_stream(each, f"/Subtype/Form/BBox[0 0 612 792]{resources}") for each in forms),
    ]
    for n, content in enumerate(pages):
        contents = f"/Contents {first + 2 * n + 1} 0 R"
        objects += [f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{contents}{resources}>>"]
        objects += [_stream(content)]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer<</Size {len(objects) + 1}/Root 1 0 R/Info 4 0 R{trailer}>>"
    return f"{body}{table}{end}\nstartxref\n{len(body)}\n%%EOF".encode("latin-1")


def endless_pdf():
    """A small file whose forms draw each other a billion times."""
    forms = [f"/X{n + 1} Do " * 10 for n in range(9)]
    return pdf("/X0 Do", forms=[*forms, line("again")])


def _stream(content, keys=""):
    return f"<<{keys}/Length {len(content)}>>stream\n{content}\nendstream"
