"""A small benchmark_output with two suites and a release, and what the commands make of it."""

import json
import random

import compat
from tests.support import read, run_of, tree

# How the name of a file ends while it is being written.
DRAFT_SUFFIX = ".helm-compat-tmp"
AWKWARD = "qa:model=ft:gpt-4o-mini:acme::AbC123,stop=a+b 100%25?#"
SUITES = {
    "v1": {"qa:model=a": ("0.1.0", "a"), "qa:model=b": ("0.4.0", "b")},
    "v2": {"qa:model=b": ("0.5.16", "b"), AWKWARD: ("0.5.16", "tuned")},
}
RELEASED = {"qa:model=a": "v1", "qa:model=b": "v2", AWKWARD: "v2"}


def _text(value):
    return json.dumps(value, indent=2).encode()


def _index_files(folder, suites_by_run, specs, summary):
    scores = random.Random(0)
    links = [{"text": "JSON", "href": f"benchmark_output/{folder}/groups/json/tides_all.json"}]
    links += [{"text": "LaTeX", "href": f"benchmark_output/{folder}/groups/latex/tides_all.tex"}]
    table = {
        "title": "Tides",
        "header": [{"value": "Score", "markdown": False, "lower_is_better": False, "metadata": {}}],
        "rows": [[{"value": scores.random(), "markdown": False}] for _ in range(20)],
        "links": links,
    }
    files = {
        "summary.json": summary | {"date": "2024-01-01"},
        "run_specs.json": specs,
        "runs_to_run_suites.json": suites_by_run,
        "groups.json": [table],
        "groups_metadata.json": {"tides": {"display_name": "Tides"}, "unused": {}},
        "costs.json": {},
        "groups/tides.json": [table],
        "groups/json/tides_all.json": table,
        "groups/latex/tides_all.tex": "\\begin{table}",
    }
    return {f"{folder}/{name}": _text(value) for name, value in files.items()}


def benchmark_output():
    """The bytes of each file, by path."""
    files, all_specs = {}, []
    for suite, runs in SUITES.items():
        specs = []
        for name, (release, model) in runs.items():
            spec = read(run_of(release) / "run_spec.json") | {"name": name}
            spec["adapter_spec"]["model"] = model
            specs.append(spec)
            stored = tree(run_of(release)) | {"run_spec.json": _text(spec)}
            files |= {f"runs/{suite}/{name}/{file}": content for file, content in stored.items()}
        files |= _index_files(f"runs/{suite}", dict.fromkeys(runs, suite), specs, {"suite": suite})
        all_specs += specs
    summary = {"release": "r1", "suites": list(SUITES)}
    return files | _index_files("releases/r1", RELEASED, all_specs, summary)


def many_runs(count):
    """A suite and a release of so many small runs, with their runs.json and schema."""
    spec = read(run_of("0.5.16") / "run_spec.json") | {"groups": ["quiz"]}
    files, listed = {}, []
    for number in range(count):
        name = f"quiz:model=lab_m{number:03}"
        adapter = spec["adapter_spec"] | {"model": f"lab/m{number:03}", "model_deployment": "lab"}
        own = spec | {"name": name, "adapter_spec": adapter}
        stats = score(number / 1000)
        files |= {f"runs/v1/{name}/run_spec.json": own, f"runs/v1/{name}/stats.json": stats}
        listed.append({"run_path": f"out/runs/v1/{name}", "run_spec": own, "stats": stats})
    indexes = {
        "runs.json": listed,
        "run_specs.json": [run["run_spec"] for run in listed],
        "runs_to_run_suites.json": {run["run_spec"]["name"]: "v1" for run in listed},
        "summary.json": {"suites": ["v1"], "date": "2024-01-01"},
        "schema.json": {
            "metrics": [{"name": "score", "lower_is_better": False}],
            "metric_groups": [{"name": "main", "metrics": [{"name": "score", "split": "test"}]}],
            "run_groups": [{"name": "quiz", "metric_groups": ["main"]}],
        },
    }
    for folder in ("runs/v1", "releases/r1"):
        files |= {f"{folder}/{name}": value for name, value in indexes.items()}
    return {name: _text(value) for name, value in files.items()}


def score(value):
    return [{"name": {"name": "score", "split": "test"}, "count": 1, "sum": value, "mean": value}]


def store(files, root):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def names_of(runs):
    return [(run.suite, run.spec.name) for run in runs]


def results(cli, source, scratch):
    """What the library and each command give for a source, less the paths that name it."""
    scratch.mkdir()
    runs = list(compat.find_runs(source, on_error="raise"))
    checked = cli("check", source, report=True).report
    migrated = cli("migrate", source, "--out", scratch / "out", report=True).report
    exported = cli("export", source, "--out", scratch / "table.jsonl")
    rows = map(json.loads, (scratch / "table.jsonl").read_text().splitlines())

    def pathless(files):
        return sorted(json.dumps(file | {"file": None}) for file in files)

    return {
        "runs": [(run.suite, run.spec, run.files, run.stats) for run in runs],
        "check": (checked["summary"], pathless(checked["files"])),
        "migrate": (migrated["summary"], pathless(migrated["files"]), tree(scratch / "out")),
        "export": (exported.exit_code, [row | {"path": None} for row in rows]),
        "show": cli("show", runs[-1].path).stdout,
    }
