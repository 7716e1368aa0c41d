"""The OpenAPI document, made from the routes and their models."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from crawler_project.api.requests import IGNORED, UNSUPPORTED
from crawler_project.api.responses import Failure, JobStatus, Started
from crawler_project.api.routes import ROUTES, Route
from crawler_project.version import VERSION

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_WITHOUT_EFFECT = {
    **{key: {"description": "Accepted, and has no effect."} for key in IGNORED},
    **{
        key: {"description": "Not supported.", "enum": [None, False, 0, "", [], {}]}
        for key in UNSUPPORTED
    },
}


def document() -> dict[str, Any]:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Failure, "serialization")]
    models += [(route.returns, "serialization") for route in ROUTES]
    models += [(route.body, "validation") for route in ROUTES if route.body]
    schemas = models_json_schema(models, ref_template=_SCHEMAS + "{model}")[1]["$defs"]
    for schema in schemas.values():
        if schema.get("additionalProperties") is False:  # it is a `Body`
            schema["properties"] |= _WITHOUT_EFFECT
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "crawler-project",
            "version": VERSION,
            "description": "The core of Firecrawl's v2 API.",
        },
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }


def _operation(route: Route) -> dict[str, Any]:
    parameters: list[dict[str, Any]] = []
    if "{id}" in route.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": _TEXT})
    if route.returns is JobStatus:
        parameters.append({"name": "cursor", "in": "query", "schema": _TEXT})
    if route.returns is Started:
        parameters.append({"name": "x-idempotency-key", "in": "header", "schema": _TEXT})
    operation = {
        "operationId": route.name,
        "summary": route.summary,
        "parameters": parameters,
        "responses": {"200": _content(route.returns), "default": _content(Failure)},
    }
    if route.body:
        operation["requestBody"] = _content(route.body) | {"required": True}
    return operation


def _content(model: type[BaseModel]) -> dict[str, Any]:
    schema = {"$ref": _SCHEMAS + model.__name__}
    return {"description": model.__doc__, "content": {"application/json": {"schema": schema}}}
