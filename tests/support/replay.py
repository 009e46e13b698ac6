"""Records what an engine answers to a series of requests, and compares two such records."""

import json
from collections.abc import Iterator
from typing import Any

from engine_api import Answer, Api

#: The keys of these objects are chosen by users or by the kernel, and are no part of a shape.
MAPS = {"Containers", "Attributes", "stats", "Runtimes", "Data", "Options"}


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The path and the type of each part of a JSON value."""
    yield path, "null" if value is None else type(value).__name__.replace("float", "int")
    if isinstance(value, list):
        for element in value:
            yield from flatten(element, f"{path}[]")
    elif isinstance(value, dict):
        is_map = path.rpartition(".")[2] in MAPS
        for key, member in value.items():
            yield from flatten(member, f"{path}.{'*' if is_map else key}")


def shape_of(answer: Answer) -> dict[str, set[str]]:
    """The types at each path of a JSON body, or of all the lines of a stream."""
    shape: dict[str, set[str]] = {}
    if answer.headers.get_content_type() == "application/json":
        for line in filter(None, answer.body.splitlines()):
            for path, kind in flatten(json.loads(line)):
                shape.setdefault(path, set()).add(kind)
    return shape


class Recorder:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.answers: dict[str, Answer] = {}
        self.values: dict[str, object] = {}

    def __call__(self, title: str, line: str, body: object = None, **query: Any) -> Answer:
        """Sends "METHOD PATH"."""
        assert title not in self.answers
        self.answers[title] = self.api.request(*line.split(" ", 1), body, **query)
        return self.answers[title]

    def same(self, title: str, value: object) -> None:
        """Notes something that must be equal under both engines."""
        assert title not in self.values
        self.values[title] = value


def compare_shapes(dockers: Answer, ours: Answer) -> Iterator[str]:
    """Hutch may have more members, since it speaks a newer version, or a value for a null."""
    wanted, found = shape_of(dockers), shape_of(ours)
    reported: list[str] = []
    for path, kinds in wanted.items():
        missing = path not in found or not kinds - {"null"} <= found[path]
        if missing and not path.startswith(tuple(reported)):
            reported += [f"{path}.", f"{path}["]
            yield path or "the body"


def differences(dockers: Recorder, ours: Recorder) -> Iterator[str]:
    for title, theirs in dockers.answers.items():
        answer = ours.answers[title]
        if theirs.status != answer.status:
            yield f"{title}: {theirs.status} is {answer.status}"
        else:
            yield from (f"{title}: {path}" for path in compare_shapes(theirs, answer))
    for title, value in dockers.values.items():
        if value != ours.values[title]:
            yield f"{title}: {value!r} is {ours.values[title]!r}"
