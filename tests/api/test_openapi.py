"""Requests made from the OpenAPI document, and broken ones. No worker runs, so none is fetched."""

import json
from urllib.parse import quote

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from crawler_project.api import openapi

DOCUMENT = openapi.document()
OPERATIONS = [(path, method) for path, methods in DOCUMENT["paths"].items() for method in methods]
ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=12)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(ANY_TEXT, inner, max_size=2),
    max_leaves=3,
)
URLS = st.builds("http://{}.test/{}".format, st.sampled_from(["a", "a:b@c", "é"]), st.text())


def whole(schema):
    return schema | {"components": DOCUMENT["components"]}


def schema_in(part):
    name = part["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    return DOCUMENT["components"]["schemas"][name]


def bodies(schema):
    """A few fields at a time, most of them valid, so that requests get past the first check."""

    def values(field):
        if "$ref" in field:
            return bodies(DOCUMENT["components"]["schemas"][field["$ref"].rpartition("/")[2]])
        valid = from_schema(field) if field.keys() - {"description"} else ANY_JSON
        return st.integers(0, 5).flatmap(lambda n: valid if n else ANY_JSON)

    fields = {name: values(field) for name, field in schema["properties"].items()}
    names = [name for name, field in schema["properties"].items() if "title" in field] * 4
    some = st.lists(st.sampled_from([*names, *fields]), max_size=3).flatmap(
        lambda chosen: st.fixed_dictionaries({name: fields[name] for name in chosen})
    )
    needed = {"url": URLS, "urls": st.lists(URLS, min_size=1, max_size=3)}
    base = st.fixed_dictionaries({name: needed[name] for name in schema.get("required", ())})
    return st.builds(dict.__or__, base, some)


def test_document_is_served(no_worker):
    assert no_worker.send("GET", "/openapi.json").json == DOCUMENT and len(OPERATIONS) == 10


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_every_answer_is_one_that_the_document_describes(no_worker, path, method):
    operation, statuses = DOCUMENT["paths"][path][method], set()
    if "requestBody" in operation:
        requests = st.tuples(st.just(path), bodies(schema_in(operation["requestBody"])))
    else:
        fields = {"urls": ["a.test"]} if "batch" in path else {"url": "a.test"}
        known = no_worker.ask("POST", path.partition("/{")[0], fields)["id"]
        ids = st.just(known) | st.text(min_size=1).map(lambda text: quote(text, safe=""))
        cursors = st.from_regex(r"\d{1,25}-\d{1,25}", fullmatch=True) | st.text()
        targets = st.builds(lambda i, c: f"{path.format(id=i)}?cursor={quote(c)}", ids, cursors)
        requests = st.tuples(targets, st.none())

    @settings(max_examples=40 if method == "post" else 10, suppress_health_check=list(HealthCheck))
    @given(requests)
    def check(request):
        target, body = request
        if path in ("/v2/scrape", "/v2/map"):
            body = body | {"timeout": 1}
        reply = no_worker.send(method.upper(), target, body and json.dumps(body))
        statuses.add(reply.status)
        assert reply.status < 500, reply.data
        described = operation["responses"]["200" if reply.status == 200 else "default"]
        jsonschema.Draft202012Validator(whole(schema_in(described))).validate(reply.json)

    check()
    assert statuses & {200, 408} and statuses & {400, 404}


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 10**5, b'{"limit": 1e999}'], ids=len)
def test_body_that_is_no_request(no_worker, body):
    no_worker.ask("POST", "/v2/crawl", body, 400)
