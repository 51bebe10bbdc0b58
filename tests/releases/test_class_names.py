"""--update-class-names against the source of every release."""

import ast
import re

import compat
from scripts.published import RELEASES, release
from tests.support import read, run_of, write

CLASS_NAME = re.compile(r'"(helm\.benchmark\.[\w.]+\.[A-Z]\w+)"')


def source_of(class_name, version):
    """The file of the release that defines the class, if there is one."""
    module, _, name = class_name.rpartition(".")
    path = release(version) / f"{module.replace('.', '/')}.py"
    body = ast.parse(path.read_bytes()).body if path.exists() else []
    return (
        path if any(isinstance(node, ast.ClassDef) and node.name == name for node in body) else None
    )


def test_each_class_that_a_release_names_is_in_the_newest_or_gets_a_note(tmp_path):
    named = {
        name: version
        for version in RELEASES
        for path in release(version).glob("helm/benchmark/**/*run_specs.py")
        for name in CLASS_NAME.findall(path.read_text(encoding="utf-8"))
    }
    unresolved, needlessly_noted, moved = [], [], 0
    base = read(run_of("0.5.16") / "run_spec.json")
    for name, version in named.items():
        spec, is_metric = {"class_name": name, "args": {"dataset": "piqa"}}, "Metric" in name
        run = base | {"scenario_spec": {"class_name": "mine.Quiz", "args": {}}, "metric_specs": []}
        run |= {"metric_specs": [spec]} if is_metric else {"scenario_spec": spec}
        stored, out = write(tmp_path / name / "run_spec.json", run), tmp_path / f"{name}.json"
        (report,) = compat.migrate(stored, out, update_class_names=True).files
        updated = read(out)
        specs = updated["metric_specs"] if is_metric else [updated["scenario_spec"]]
        found = all(source_of(new["class_name"], RELEASES[-1]) for new in specs)
        moved += found and updated != run
        if report.notes:
            needlessly_noted += [name] * found
        # Some releases name classes that they never had.
        elif not found and (source_of(name, version) or updated != run):
            unresolved.append(name)

    assert (unresolved, needlessly_noted) == ([], [])
    assert moved > 40
