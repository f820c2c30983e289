"""Checks recorded requests against GitHub's OpenAPI description."""

import functools
import json
import re

import jsonschema

from tests.support import downloads


@functools.cache
def _description():
    return json.loads(downloads.openapi().read_text())


@functools.cache
def _operation(method, path):
    matching = [
        (template.count("{"), template, operations[method.lower()])
        for template, operations in _description()["paths"].items()
        if method.lower() in operations and re.fullmatch(re.sub(r"{.*?}", "[^/]+", template), path)
    ]
    assert matching, f"GitHub has no {method} {path}"
    return min(matching, key=lambda match: match[:2])[2]


def validate(request):
    operation, components = _operation(request.method, request.path), _description()["components"]
    assert not operation.get("deprecated"), request
    parameters = [
        components["parameters"][one["$ref"].rpartition("/")[2]] if "$ref" in one else one
        for one in operation.get("parameters", [])
    ]
    assert set(request.query) <= {one["name"] for one in parameters if one["in"] == "query"}, (
        request
    )
    body = operation.get("requestBody", {})
    if request.body is not None or body.get("required"):
        schema = body["content"]["application/json"]["schema"]
        jsonschema.Draft4Validator(schema | {"components": components}).validate(request.body)
        assert set(request.body) <= set(schema["properties"]), request
