"""Lists the names, arguments, flags, columns and JSON keys that programs can see.

Run it at a release, from the root of the checkout, and keep its output beside the files of that
release. It prints only what the user docs show. It uses nothing but the public interface, so it
also runs with an earlier helm-compat.
"""

import dataclasses
import inspect
import json
import re
import tempfile
from pathlib import Path

import click
from click.testing import CliRunner

import compat
from tests.support import main

FIXTURES = Path(__file__).parents[2] / "fixtures"
_OLD, _NEW = FIXTURES / "legacy" / "0.1.0", FIXTURES / "legacy" / "0.5.16"
_SWEEP = [FIXTURES / "extended" / f"record_questions-budget-{budget}" for budget in (60, 200)]
_BY = ["--metric", "exact_match", "--by", "data.record.patient"]
_REPORTS = {
    "check": [_OLD],
    "diff": [_OLD / "runs/v1/qa", _NEW / "runs/v1/qa"],
    "show": [_SWEEP[0]],
    "show a suite": [_NEW],
    "migrate": [_OLD, "--out", "OUT"],
    "summarize": [
        FIXTURES / "extended",
        "--schema",
        FIXTURES.parent / "examples/adapters/schema.yaml",
    ],
    "summarize --metric": [_NEW, "--metric", "exact_match"],
    "summarize --by": [_SWEEP[0], *_BY],
    "summarize --ranks": [*_SWEEP, "--metric", "exact_match", "--ranks", "--pairs"],
    "list": [_NEW],
    "report": [*_SWEEP, "--out", "OUT.html"],
    "compare": [*_SWEEP, *_BY],
    "export": [_NEW, "--out", "OUT.csv"],
    "gate": ["--against", "0.4.0", "--root", "compat.model", "--codec", "compat"],
    "conform": ["--codec", "json", "--only", "args"],
}
# Below these lie a run's own values, and not keys of the report.
_FREE_FORM = {"before", "after", "data", "extra_data", "args", "spec", "witness", "document"}
_FILTERS = ("suite", "model", "scenario", "adapter", "group")


def interface():
    return {*_library(), *_flags(), *_columns(), *_report_keys()}


def _library():
    for name in compat.__all__:
        value = getattr(compat, name)
        yield f"compat.{name}"
        if inspect.isfunction(value):
            yield from _arguments(f"compat.{name}", value)
        elif inspect.isclass(value) and not issubclass(value, BaseException):
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            for member in {*dir(value), *(field.name for field in fields)} - {*dir(tuple)}:
                if not member.startswith("_"):
                    yield f"compat.{name}.{member}"
                    if inspect.isfunction(method := getattr(value, member, None)):
                        yield from _arguments(f"compat.{name}.{member}", method)


def _arguments(name, function):
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind is argument.VAR_KEYWORD:
            typed_dict = "".join(re.findall(r"Unpack\[(\w+)\]", str(argument.annotation)))
            keywords = getattr(function.__globals__.get(typed_dict), "__annotations__", _FILTERS)
            yield from (f"{name}({keyword}=)" for keyword in keywords)
        elif argument.name != "self":
            yield f"{name}({argument.name}=)"
            if argument.kind is argument.POSITIONAL_OR_KEYWORD:
                yield f"{name} at {position}: {argument.name}"


def _flags():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"helm-compat {name}"
        for option in main.get_command(context, name).params:
            for flag in (*option.opts, *option.secondary_opts):
                if flag.startswith("-"):
                    yield f"helm-compat {name} {flag}"
                    for choice in getattr(option.type, "choices", ()):
                        yield f"helm-compat {name} {flag} {choice}"


def _columns():
    for table in ("records", "instances", "stats", "calls"):
        for row in compat.rows([_NEW, FIXTURES / "extended"], table):
            yield from (f"column of {table}: {column}" for column in row)


def _report_keys():
    for name, arguments in _REPORTS.items():
        with tempfile.TemporaryDirectory() as folder:
            words = [
                f"{folder}/{word}" if str(word)[:3] == "OUT" else str(word) for word in arguments
            ]
            result = CliRunner().invoke(main, [name.split()[0], *words, "--format", "json"])
        yield f"{name}: exit status {result.exit_code}"
        if result.stdout.startswith(("{", "[")):
            yield from (f"{name}: {path}" for path in _paths(json.loads(result.stdout), "$"))


def _paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}.{key}"
            if key == "rule":
                yield f"rule {child}"
            if key not in _FREE_FORM:
                yield from _paths(child, f"{path}.{key}")


def _documented(lines):
    """The lines whose names all stand as code in the user docs, and the model's attributes."""
    pages = [Path("README.md"), *Path("docs").glob("*.md")]
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", "".join(map(Path.read_text, pages)), re.S))
    words = {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}
    for line in lines:
        owner = getattr(compat, "".join(re.findall(r"^compat\.(\w+)\.\w+$", line)), None)
        is_model = inspect.isclass(owner) and issubclass(owner, compat.Record)
        names = re.findall(r"[\w-]+", line.rpartition(": ")[2].removeprefix("rule "))
        if is_model or "exit status" in line or words.issuperset(names):
            yield line


if __name__ == "__main__":
    print("\n".join(sorted(_documented(interface()))))
