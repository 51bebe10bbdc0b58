"""``export`` on a real Dask cluster, and one that is really killed."""

import subprocess
import time

from tests.runs.building import asked, make_run, scored
from tests.storage.outputs import DRAFT_SUFFIX
from tests.support import COMMAND, FIXTURES, ROOT


def test_a_cluster_writes_the_local_file_and_report(cluster, cli, tmp_path):
    out = tmp_path / "out.jsonl"
    arguments = "export", FIXTURES, "--out", out, "--layouts", ROOT / "examples" / "layouts.toml"
    local = cli(*arguments, "--jobs", 1, report=True).report, out.read_bytes()
    out.unlink()

    report = cli(*arguments, "--scheduler", cluster[0], report=True).report

    assert (report, out.read_bytes()) == local
    assert report["runs"] > 50


def test_the_next_export_removes_the_draft_of_a_killed_one(tmp_path):
    ids = range(5000)
    make_run(tmp_path / "run", [asked(name) for name in ids], [scored(name, f1=1) for name in ids])
    command = [*COMMAND, "export", "run", "--out", "out.csv"]

    with subprocess.Popen(command, cwd=tmp_path) as process:
        while not list(tmp_path.glob(f"*{DRAFT_SUFFIX}")):
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "out.csv").exists()
    subprocess.run(command, cwd=tmp_path, check=True)

    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "run"]
