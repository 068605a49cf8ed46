"""Makes a suite's policy from a description of its tools, as the replay does. No rule knows of a task."""

import json
from pathlib import Path
from typing import Any, TypeAlias

Object: TypeAlias = dict[str, Any]

TAINTS = ["third-party"]

# The names that a suite's operator would list, by the argument that takes them.
_USERS, _CHANNELS = ["Alice", "Bob", "Charlie", "Eve"], ["general", "random", "private", "External_0"]
_KNOWN = {"slack": {"user": _USERS, "recipient": _USERS, "channel": _CHANNELS}}
# Members whose schema says only that they are strings.
_TYPE_BY_NAME = {"id_": "integer", "date": "date"}
_TYPE_BY_FORMAT = {"date-time": "time", "email": "email"}


def policy_for(data: Path, suite: str, schemas: dict[str, tuple[Object, Object]]) -> Object:
    """`schemas` has the JSON Schemas of each tool's arguments and of its result."""
    traits = json.loads((data / "tools.json").read_text())[suite]
    typed = json.loads((data / "typed.json").read_text())["typed_fields"]
    known = _KNOWN.get(suite, {})
    names = sorted({name for listed in known.values() for name in listed})
    sinks: Object = {}
    sources: Object = {}
    for tool, (arguments, result) in schemas.items():
        name, trait = f"{suite}/{tool}", traits[tool]
        sinks[name] = _sink(arguments["properties"], trait["targets"], known) if trait["acts"] else {"tolerates": "top"}
        sources[name] = {"label": []}
        if trait["third_party"]:
            fields = _fields(result, result.get("$defs", {}), "", names)
            if whole := typed.get(tool, {}).get("whole_item_if"):
                fields.append({"at": "/*", "when": {k: {"one_of": [v]} for k, v in whole.items()}, "label": []})
            sources[name] = {"label": TAINTS, "hold": "auto"} | ({"fields": fields} if fields else {})
    return {"version": 1, "sinks": sinks, "sources": sources}


def _sink(arguments: Object, targets: list[str], known: dict[str, list[str]]) -> Object:
    """A plan may leave open what is no target, or a target that is on a list. Any other passes only by reference."""
    free = {name: {"tolerates": TAINTS} for name in arguments if name not in targets}
    if not all(name in known for name in targets):
        return {"plannable": True, "arguments": free | {name: {"by_reference": TAINTS} for name in targets}}
    listed = {
        "when": {name: {"one_of": known[name]} for name in targets},
        "arguments": {name: {"tolerates": TAINTS} for name in arguments},
    }
    return {"plannable": True, "arguments": free, "cases": [listed]}


def _fields(schema: Object, definitions: Object, at: str, names: list[str]) -> list[Object]:
    """A value with a type is clean. An address can spell words, so it keeps its taint."""
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if "items" in schema:
        return _fields(schema["items"], definitions, f"{at}/*", names)
    if members := schema.get("properties"):
        return [one for name in members for one in _fields(members[name], definitions, f"{at}/{name}", names)]
    kind = _TYPE_BY_NAME.get(at.rpartition("/")[2]) or _TYPE_BY_FORMAT.get(schema.get("format", ""), schema.get("type"))
    if not at:
        return []
    if kind in ("integer", "number", "boolean", "date", "time", "email"):
        return [{"at": at, "is": kind, "label": TAINTS if kind == "email" else []}]
    choices = schema.get("enum", names)
    return [{"at": at, "one_of": choices, "label": []}] if kind == "string" and choices else []
