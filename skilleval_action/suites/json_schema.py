"""The native format's JSON Schema. `python -m skilleval_action.suites.json_schema` writes it."""

import json
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from skilleval_action.checks import registry
from skilleval_action.suites import native_format

FILE = Path(__file__).with_name("evals.schema.json")
SHORT_FORMS = {cls: cls.short_forms for cls in registry.CLASSES}


class Suite(native_format.Written):
    """A skill's eval cases."""

    skilleval: Literal[1] = Field(default=1)
    """The format's version. In a file that states it, nothing is inferred."""
    skill_name: str = ""
    benchmark_question: str = ""
    """What the suite is meant to find out."""
    user: str = ""
    """The `user` of each of `evals` that states none."""
    defaults: dict[str, Any] = Field(default={})
    """Case keys that apply to each of `evals` that does not state them."""
    evals: tuple[native_format.Case, ...] = ()
    triggers: tuple[native_format.Case, ...] = ()
    """Cases that ask only whether the skill fires."""
    replaces: tuple[str, ...] = ()
    """Eval files that are no longer read, from the skill's folder."""
    metadata: Any = None


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _checks(files: dict[str, Any]) -> dict[str, Any]:
    """Define each check type as it is written: `text` is optional, and files are paths."""
    found = TypeAdapter(registry.Check).json_schema(schema_generator=_Untitled)["$defs"]
    del found["File"]
    for cls, short_forms in SHORT_FORMS.items():
        check = found[cls.__name__]
        keys, required = check["properties"], {*check["required"], "type"} - {"text"}
        keys["type"] = {"enum": [*get_args(cls.model_fields["type"].annotation), *short_forms]}
        keys["weight"]["minimum"] = 0
        if "files" in keys:
            keys["files"] = files
        check["required"] = ["text"] if cls.judged else sorted(required)
    return dict(found)


def generate() -> dict[str, Any]:
    schema = Suite.model_json_schema(schema_generator=_Untitled)
    case = schema["$defs"]["Case"]
    keys = case["properties"]
    checks = _checks(keys["files"])
    names = sorted(cls.__name__ for cls in registry.CLASSES)
    kinds = [{"$ref": f"#/$defs/{name}"} for name in names]
    keys["assertions"]["items"] = {"anyOf": [{"type": "string", "minLength": 1}, *kinds]}
    keys["expectations"] = keys["assertions"] | {"description": "The same as `assertions`."}
    keys["query"] = {"type": "string", "description": "The same as `prompt`."}
    del case["required"]
    has_prompt = {"anyOf": [{"required": ["prompt"]}, {"required": ["query"]}]}
    reference = {"$ref": "#/$defs/Case"}
    top = schema["properties"]
    top["defaults"] |= reference
    top["evals"]["items"] = reference | has_prompt
    top["triggers"]["items"] = reference | has_prompt | {"required": ["should_trigger"]}
    schema["$defs"] |= checks
    del schema["additionalProperties"]
    schema["anyOf"] = [{"required": ["evals"]}, {"required": ["triggers"]}]
    return {"$schema": _Untitled.schema_dialect, **schema, "title": "skilleval suite"}


if __name__ == "__main__":
    FILE.write_text(json.dumps(generate(), indent=2) + "\n")
