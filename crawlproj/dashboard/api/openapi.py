"""The OpenAPI description of a table of endpoints."""

from collections.abc import Sequence
from http import HTTPStatus

from crawlproj.dashboard.api.endpoints import Endpoint, Field, Json
from crawlproj.dashboard.api.schemas import ERROR


def description_of(endpoints: Sequence[Endpoint]) -> Json:
    paths: dict[str, Json] = {}
    schemas: Json = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "crawlproj", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas,
        },
    }


def _operation(endpoint: Endpoint, schemas: Json) -> Json:
    answer = _content(_shared(endpoint.answer, schemas)) if endpoint.answer else {}
    operation: Json = {
        "operationId": endpoint.work.__name__,
        "summary": " ".join((endpoint.work.__doc__ or "").split()),
        "parameters": [_parameter(field, "path") for field in endpoint.path_fields],
        "responses": {
            str(endpoint.status): {"description": HTTPStatus(endpoint.status).phrase, **answer},
            "default": {"description": "An error", **_content(_shared(ERROR, schemas))},
        },
    }
    if not endpoint.writes:
        operation["parameters"] += [_parameter(field, "query") for field in endpoint.fields]
    elif endpoint.fields:
        operation["requestBody"] = {"required": True, **_content(_body(endpoint.fields))}
    return operation


def _shared(schema: Json, schemas: Json) -> Json:
    """Moves a titled schema to `schemas`, so that a generated client has one class for it."""
    if items := schema["properties"].get("items"):
        listed = items | {"items": _shared(items["items"], schemas)}
        schema = schema | {"properties": schema["properties"] | {"items": listed}}
    schemas[schema["title"]] = schema
    return {"$ref": f"#/components/schemas/{schema['title']}"}


def _parameter(field: Field, place: str) -> Json:
    named = {"name": field.name, "in": place, "description": field.meaning}
    return {**named, "required": field.is_required, "schema": field.kind.schema}


def _body(fields: Sequence[Field]) -> Json:
    return {
        "type": "object",
        "properties": {field.name: field.kind.schema | {"description": field.meaning} for field in fields},
        "required": [field.name for field in fields if field.is_required],
        "additionalProperties": False,
    }


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
