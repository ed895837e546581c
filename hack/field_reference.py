"""Prints the field reference of a CRD as Markdown: a table for each object of its schema."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

Schema = dict[str, Any]


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def type_name(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema.get("x-kubernetes-int-or-string"):
        return "quantity"
    if schema.get("type") == "array":
        return f"list of {type_name(schema['items'])}"
    return str(schema.get("type", "any"))


def limits(schema: Schema) -> list[str]:
    signs = {"minimum": ">" if schema.get("exclusiveMinimum") else "≥"}
    signs["maximum"] = "&lt;" if schema.get("exclusiveMaximum") else "≤"
    return [f"{sign}&nbsp;{schema[key]:,}" for key, sign in signs.items() if key in schema]


def rules(schema: Schema) -> list[str]:
    """The messages of an object's CEL rules. Fields that share a message share a line."""
    fields: dict[str, list[str]] = {}
    for rule in schema.get("x-kubernetes-validations", []):
        fields.setdefault(cell(rule["message"]), []).extend(rule.get("fieldPath", "").split(".")[1:])
    return [
        "- " + (f"`{'`, `'.join(names)}`: " if names else "") + message for message, names in fields.items()
    ]


def default(schema: Schema, required: bool) -> str:
    if schema.get("default", {}) != {}:
        return "`" + json.dumps(schema["default"]).strip('"') + "`"
    return "required" if required else ""


def nested(path: str, schema: Schema) -> tuple[str, Schema]:
    """The object that a field holds, directly or as the items of its list."""
    return (f"{path}[]", schema["items"]) if schema.get("type") == "array" else (path, schema)


def row(path: str, name: str, schema: Schema, required: bool) -> str:
    kind = ", ".join([type_name(schema), *limits(schema)])
    if "properties" in nested(name, schema)[1]:
        anchor = "".join(letter for letter in f"{path}{name}".lower() if letter.isalnum())
        kind = f"[{kind}](#{anchor})"
    return f"| `{name}` | {kind} | {default(schema, required)} | {cell(schema.get('description', ''))} |"


def section(path: str, schema: Schema) -> Iterator[str]:
    fields = schema.get("properties")
    if not fields:
        return
    yield f"\n{'###' if '.' in path else '##'} {path}\n"
    yield "| Field | Type | Default | Meaning |\n| --- | --- | --- | --- |"
    for name, field in fields.items():
        yield row(path, name, field, name in schema.get("required", []))
    if lines := rules(schema):
        yield "\nThe API server refuses a job with one of these messages:\n"
        yield from lines
    for name, field in fields.items():
        yield from section(*nested(f"{path}.{name}", field))


def page(source: Path) -> Iterator[str]:
    crd = yaml.safe_load(source.read_text())["spec"]
    version = next(version for version in crd["versions"] if version["storage"])
    schema, kind = version["schema"]["openAPIV3Schema"], crd["names"]["kind"]
    yield f"<!-- Generated from {source} by 'make generate'. Do not edit. -->\n"
    yield f"# {kind} reference\n"
    yield f"{cell(schema['description'])}\n"
    yield f"The API version is `{crd['group']}/{version['name']}`."
    yield f"`kubectl explain {crd['names']['singular']}.spec` shows the same descriptions."
    for name in ("spec", "status"):
        yield from section(name, schema["properties"][name])


if __name__ == "__main__":
    print("\n".join(page(Path(sys.argv[1]))))
