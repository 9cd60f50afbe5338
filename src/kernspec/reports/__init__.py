"""Results for people and for programs. Text from a target or a user stays text in each format."""

import json

from attrs import AttrsInstance, asdict

SCHEMA = 1
INTERNAL = ("cause", "point")  # fields that mean nothing outside one run


def as_json(outcome: AttrsInstance) -> str:
    content = asdict(outcome, filter=lambda field, _: field.name not in INTERNAL)
    return json.dumps({"schema": SCHEMA, **content}, indent=2)
