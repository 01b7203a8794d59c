"""A pydantic model's JSON Schema, cut down to the subset that every vendor accepts."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]


def portable_schema(model: type[BaseModel]) -> Schema:
    """Inlined, closed and all required, with no bounds or defaults: the model itself checks those on reading."""
    schema = model.model_json_schema()
    return _portable(schema, schema.get("$defs", {}), ())


def _portable(node: Schema, definitions: dict[str, Schema], inside: tuple[str, ...]) -> Schema:
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        if name in inside:
            raise TypeError(f"{name} contains itself, which vendors' schemas cannot express")
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        return _portable(definitions[name] | siblings, definitions, (*inside, name))

    kept: Schema = {key: node[key] for key in ("type", "description", "enum") if key in node}
    if "const" in node:
        kept["enum"] = [node["const"]]
    if options := node.get("anyOf") or node.get("oneOf"):
        kept["anyOf"] = [_portable(option, definitions, inside) for option in options]
    elif node.get("type") == "array" and "items" in node:
        kept["items"] = _portable(node["items"], definitions, inside)
    elif "properties" in node:
        kept["properties"] = {name: _portable(field, definitions, inside) for name, field in node["properties"].items()}
        kept |= {"required": list(node["properties"]), "additionalProperties": False}
    elif node.get("type") in (None, "object", "array"):
        raise TypeError(f"{node.get('title', 'a field')} has no fixed shape, which vendors' schemas cannot express")
    return kept
