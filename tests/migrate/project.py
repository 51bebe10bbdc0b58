"""A small project: four models on three tasks, in two suites and two releases."""

import json

from tests.support import one_request, read, run_of

TASKS = ("tides", "winds", "rains")
SUITES = {"v1": ("a", "b"), "v2": ("c", "d")}
RELEASES = {"r1": ("v1",), "r2": ("v1", "v2")}
INDEXES = ("run_specs.json", "runs.json", "runs_to_run_suites.json")


def text(value):
    return json.dumps(value, indent=2).encode()


def project():
    """The bytes of each file of its benchmark_output, by path."""
    files, runs = {}, {suite: [] for suite in SUITES}
    for suite, models in SUITES.items():
        release = "0.2.4" if suite == "v1" else "0.5.16"
        source, (state, _) = run_of(release), one_request(release)
        stats = read(source / "stats.json")[:2]
        for name, task, model in ((f"{t}:model={m}", t, m) for t in TASKS for m in models):
            spec = read(source / "run_spec.json") | {"name": name, "groups": [task]}
            spec["adapter_spec"]["model"] = model
            scenario = read(source / "scenario.json") | {"name": task}
            own = {"run_spec": spec, "scenario": scenario, "scenario_state": state, "stats": stats}
            files |= {f"runs/{suite}/{name}/{file}.json": text(own[file]) for file in own}
            path = f"benchmark_output/runs/{suite}/{name}"
            runs[suite].append({"run_path": path, "run_spec": spec, "stats": stats})
        files |= _summary(f"runs/{suite}", {suite: runs[suite]}, {"suite": suite})
    for release, suites in RELEASES.items():
        own = {suite: runs[suite] for suite in suites}
        files |= _summary(f"releases/{release}", own, {"release": release, "suites": suites})
    return files


def _summary(folder, runs, summary):
    table = {"title": "Tides", "header": [], "rows": [], "links": []}
    every_run = [run for some in runs.values() for run in some]
    files = {
        "summary.json": summary | {"date": "2024-01-01"},
        "runs.json": every_run,
        "run_specs.json": [run["run_spec"] for run in every_run],
        "runs_to_run_suites.json": {
            run["run_spec"]["name"]: suite for suite, some in runs.items() for run in some
        },
        "schema.json": {"metrics": [], "run_groups": []},
        "groups_metadata.json": {"tides": {"display_name": "Tides"}},
        "groups.json": [table],
        "groups/tides.json": [table],
        "costs.json": {},
    }
    return {f"{folder}/{name}": text(value) for name, value in files.items()}


def runs_in(output):
    return sorted(f"{run.parent.name}/{run.name}" for run in output.glob("runs/*/*:*"))


def listed_in(folder):
    """The runs that a suite's or release's index files name, which must all agree."""
    specs, runs, suites = (read(folder / name) for name in INDEXES)
    assert [run["run_spec"] for run in runs] == specs
    assert [spec["name"] for spec in specs] == list(suites)
    names = [f"{suite}/{name}" for name, suite in suites.items()]
    assert [run["run_path"] for run in runs] == [f"benchmark_output/runs/{name}" for name in names]
    return sorted(names)
