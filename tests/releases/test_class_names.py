"""--update-class-names against the source of every release."""

import ast
import re

from compat import RunSpec
from compat.steps.class_names import CLASS_NAME_STEPS
from compat.steps.engine import Migrator
from scripts.published import RELEASES, release

CLASS_NAME = re.compile(r'"(helm\.benchmark\.[\w.]+\.[A-Z]\w+)"')


def source_of(class_name, version):
    """The file of the release that defines the class, if there is one."""
    module, _, name = class_name.rpartition(".")
    path = release(version) / f"{module.replace('.', '/')}.py"
    body = ast.parse(path.read_bytes()).body if path.exists() else []
    return (
        path if any(isinstance(node, ast.ClassDef) and node.name == name for node in body) else None
    )


def test_each_class_that_a_release_names_is_in_the_newest_or_gets_a_note():
    named = {
        name: version
        for version in RELEASES
        for path in release(version).glob("helm/benchmark/**/*run_specs.py")
        for name in CLASS_NAME.findall(path.read_text(encoding="utf-8"))
    }
    unresolved, needlessly_noted, moved = [], [], 0
    for name, version in named.items():
        spec = {"class_name": name, "args": {"dataset": "piqa"}}
        run = {"adapter_spec": {}, "metric_specs": [spec] * ("Metric" in name)}
        run |= {} if "Metric" in name else {"scenario_spec": spec}
        update = Migrator(CLASS_NAME_STEPS)
        updated = update(run, RunSpec)
        names = [
            each["class_name"] for each in updated["metric_specs"] or [updated["scenario_spec"]]
        ]
        found = all(source_of(each, RELEASES[-1]) for each in names)
        moved += found and updated is not run
        if update.findings(notes=True):
            needlessly_noted += [name] * found
        # Some releases name classes that they never had.
        elif not found and (source_of(name, version) or updated is not run):
            unresolved.append(name)

    assert (unresolved, needlessly_noted) == ([], [])
    assert moved > 40
