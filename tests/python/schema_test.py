"""Keeps packaging/scenario.schema.json in step with the program's own readers."""

import json
import re
import unittest
from collections.abc import Iterator

from support import ROOT, Json, restitch, skip_without

skip_without("jsonschema")

from jsonschema import Draft7Validator

SCHEMA: Json = json.loads((ROOT / "packaging" / "scenario.schema.json").read_text())
LISTED: Json = json.loads(restitch("example", "--json").stdout)

# What a scenario needs before its reader reaches the keys under a path.
EXAMPLES = {"collective": "collectives/all-reduce", "weight_sync": "models/llama-8b"}
PARENTS = {
    "cluster.faults": "[{}]",
    "cluster.pools": "[{}]",
    "cluster.pools.0.faults": "[{}]",
    "cluster.links": "[{}]",
    "weight_sync.source.rules": "[{}]",
    "weight_sync.target.rules": "[{}]",
    "weight_sync.model.tensors": "[{}]",
}


def walk(schema: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Json]]:
    """Every part of the schema, with a dotted key that it describes."""
    if "$ref" in schema:
        steps, schema = schema["$ref"].split("/")[1:], SCHEMA
        for step in steps:
            schema = schema[step]
    yield ".".join(path), schema
    for option in schema.get("anyOf", []):
        yield from walk(option, path)
    for key, child in schema.get("properties", {}).items():
        yield from walk(child, (*path, key))
    for word, key in (("items", "0"), ("additionalProperties", "time_s")):
        if isinstance(schema.get(word), dict):
            yield from walk(schema[word], (*path, key))


def refusal(key: str, example: str = "walkthrough") -> str:
    """What the program says to a nonsensical value at `key`."""
    settings = ["weight_sync.model={}"] if key.startswith("weight_sync.model.") else []
    settings += [f"{parent}={value}" for parent, value in PARENTS.items() if key.startswith(parent)]
    example = EXAMPLES.get(key.split(".")[0], example)
    options = [word for setting in [*settings, f"{key}=zz"] for word in ("--set", setting)]
    return restitch("layout", example, *options, check=False).stderr


def known_in(message: str) -> set[str]:
    found = re.search(r"[Kk]nown: (.*)", message)
    assert found, message
    return set(found[1].split(", "))


class SchemaTest(unittest.TestCase):
    def test_every_example_and_preset_passes(self) -> None:
        Draft7Validator.check_schema(SCHEMA)
        self.assertEqual(len(LISTED["examples"]), len(list(ROOT.glob("scenarios/**/*.yaml"))))
        for entry in LISTED["examples"] + LISTED["presets"]:
            with self.subTest(entry["name"]):
                document = json.loads(restitch("example", entry["name"], "--json").stdout)
                Draft7Validator(SCHEMA).validate(document)

    def test_mistakes_fail(self) -> None:
        mistakes: list[Json] = [
            {"clustr": {}},
            {"cluster": {"nic": {"bandwidth": 400}}},
            {"cluster": {"nodes": "many"}},
            {"sweep": {"cluster.nodes": 2}},
        ]
        for document in mistakes:
            self.assertFalse(Draft7Validator(SCHEMA).is_valid(document), document)

    def test_keys_are_the_readers_keys(self) -> None:
        for path, part in walk(SCHEMA):
            # A model's keys are those of its family.
            if "properties" not in part or path == "weight_sync.model":
                continue
            with self.subTest(path):
                known = known_in(refusal(f"{path}.zzzz".lstrip(".")))
                if "..." in known:  # the message is cut short, so ask for the other keys
                    rest = set(part["properties"]) - known
                    known |= {key for key in rest if "unknown key" not in refusal(f"{path}.{key}")}
                    known.remove("...")
                # Both sides have one definition, though only a target takes `quantize`.
                known |= {"quantize"} if path == "weight_sync.source" else set()
                self.assertEqual(set(part["properties"]), known)

    def test_choices_are_the_readers_choices(self) -> None:
        for path, part in walk(SCHEMA):
            if "enum" not in part or path == "weight_sync.source.quantize":
                continue
            with self.subTest(path):
                known = known_in(refusal(path))
                if path.startswith("options."):  # a collective has strategies of its own
                    known |= known_in(refusal(path, EXAMPLES["collective"]))
                self.assertEqual(set(part["enum"]), known)

    def test_suggestions_are_built_in(self) -> None:
        model = SCHEMA["properties"]["weight_sync"]["properties"]["model"]["anyOf"][0]
        self.assertLessEqual(set(model["examples"]), set(LISTED["models"]))
        stack = SCHEMA["properties"]["weight_sync"]["properties"]["stack"]["anyOf"][0]
        self.assertEqual(set(stack["examples"]), known_in(refusal("weight_sync.stack")))
        dtypes = SCHEMA["definitions"]["dtype"]["examples"]
        self.assertEqual(set(dtypes), known_in(refusal("collective.dtype")))


if __name__ == "__main__":
    unittest.main()
