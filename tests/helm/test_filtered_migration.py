"""What a filtered migration writes, beside what stock helm-summarize writes for the same runs."""

import re
import shlex

import compat
from tests.helm.environments import STOCK, read
from tests.support import copy_run, write

INDEXES = ("run_specs.json", "runs.json", "runs_to_run_suites.json")


def test_the_index_is_helms_own_and_the_noted_command_rebuilds_the_tables(tmp_path):
    project, release = tmp_path / "project", tmp_path / "benchmark_output" / "releases" / "r1"
    for suite, model in ("v1", "a"), ("v1", "b"), ("v2", "c"):
        name = f"qa:model=lab_{model}"
        run = copy_run("0.5.16", project / "benchmark_output" / "runs" / suite / name)
        spec = read(run / "run_spec.json") | {"name": name}
        spec["adapter_spec"]["model"] = f"lab/{model}"
        write(run / "run_spec.json", spec)
    STOCK.run("helm-summarize", "--release", "r1", "--suites", "v1", "v2", cwd=project)

    report = compat.migrate(
        project / "benchmark_output/releases/r1", tmp_path / "benchmark_output", model="lab/[ac]"
    )
    ours = [read(release / name) for name in INDEXES]
    (note,) = {file.notes[0].message for file in report.files if file.status == "skipped"}
    command = shlex.split(re.search("`(.*)`", note)[1])
    STOCK.run(*command, "--schema-path", release / "schema.json", cwd=tmp_path)

    assert ours == [read(release / name) for name in INDEXES]
    assert list(ours[2]) == ["qa:model=lab_a", "qa:model=lab_c"]
    assert len(read(release / "groups" / "boolq.json")[0]["rows"]) == 2
