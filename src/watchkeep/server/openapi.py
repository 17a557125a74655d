"""The verbs' OpenAPI description, drawn from their definitions."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from watchkeep.model.errors import MEANINGS
from watchkeep.server.reply import Reply
from watchkeep.server.verbs.verb import Verb

_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key returns the first result, and does nothing.",
    "schema": {"type": "string"},
}


def describe(verbs: Iterable[Verb]) -> dict[str, Any]:
    verbs = list(verbs)
    kinds: dict[str, Any] = {verb.name: verb.arguments for verb in verbs} | {"": Reply}
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(kind)) for name, kind in kinds.items()],
        ref_template="#/components/schemas/{model}",
    )
    shared["$defs"]["Reply"]["required"] = list(shared["$defs"]["Reply"]["properties"])

    def as_json(name: str) -> dict[str, Any]:
        return {"application/json": {"schema": schemas[name, "validation"]}}

    outcomes = {200: ["ok"]}
    for code, meaning in MEANINGS.items():
        outcomes.setdefault(meaning.http_status, []).append(code)
    responses = {
        str(status): {"description": ", ".join(codes), "content": as_json("")} for status, codes in outcomes.items()
    }
    operations = {
        f"/v1/verbs/{verb.name}": {
            "operationId": verb.name,
            "description": verb.description,
            "parameters": [] if verb.read_only else [_KEY],
            "requestBody": {"content": as_json(verb.name)},
            "responses": responses,
        }
        for verb in verbs
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Watchkeep verbs", "version": version("watchkeep")},
        "security": [{"token": []}],
        "paths": {path: {"post": operation} for path, operation in operations.items()},
        "components": {"schemas": shared["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
