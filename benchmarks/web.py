"""Reading from far away: `python benchmarks/web.py [--runs N] [--megabytes N] [--python P]`.

The servers are the tests' stand-ins on loopback, with 50 ms on each request and each new
connection. Each command runs in a process of its own, and is timed by the clock with its start-up.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inputs import CORPUS, write_state
from measure import Cost, print_row

DELAY = 0.05
ROUNDS = 3
COMMAND = [sys.executable, "-c", "from compat.cli.main import main; main()"]

# A child inherits its parent's peak memory, so a small process stands in between.
_TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3))
"""
# It is told the path of every file, keeps its 16 connections open, and checks nothing.
_BARE_DOWNLOADER = """
import http.client, os, sys, threading
paths = iter(list(enumerate(open("paths").read().split())))
os.mkdir("out")
def download():
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    for number, path in paths:
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        with connection.getresponse() as response, open(f"out/{number}", "wb") as file:
            assert response.status == 200
            file.write(response.read())
for _ in range(16):
    threading.Thread(target=download).start()
"""


def release_of(count: int) -> dict[str, bytes]:
    """The files of the release r1, whose suite has that many small runs of HELM 0.2.4."""
    run = CORPUS / "0.2.4" / "runs" / "v1" / "qa"
    stored = {file.name: file.read_bytes() for file in run.iterdir()}
    files, runs = {}, []
    for index in range(count):
        name, spec = f"qa:model=m{index}", json.loads(stored["run_spec.json"])
        spec["name"], spec["adapter_spec"]["model"] = name, f"m{index}"
        own = stored | {"run_spec.json": json.dumps(spec, indent=2).encode()}
        files |= {f"runs/v1/{name}/{file}": content for file, content in own.items()}
        path, stats = f"benchmark_output/runs/v1/{name}", json.loads(stored["stats.json"])
        runs.append({"run_path": path, "run_spec": spec, "stats": stats})
    indexes = {
        "summary.json": {"release": "r1", "suites": ["v1"], "date": "2024-01-01"},
        "runs.json": runs,
        "run_specs.json": [run["run_spec"] for run in runs],
        "runs_to_run_suites.json": {run["run_spec"]["name"]: "v1" for run in runs},
    }
    for name, value in indexes.items():
        files[f"releases/r1/{name}"] = json.dumps(value, indent=2).encode()
    return files


@contextmanager
def stand_in(kind: str, runs: int) -> Iterator[tuple[Any, str]]:
    """A server with a release of so many runs, and that release's URL."""
    sys.path.append(str(CORPUS.parents[1]))
    servers = import_module("tests.storage.servers")
    with servers.serving(getattr(servers, kind)()) as server:
        server.files, server.delay, server.PAGE = release_of(runs), DELAY, 1000
        os.environ["STORAGE_EMULATOR_HOST"] = server.url
        yield server, f"{'gs://public' if kind == 'Bucket' else server.url}/releases/r1"


def timed(command: list[str], folder: str, *, afresh: bool = True) -> Cost:
    """The seconds that it takes, and the peak memory of its largest process."""
    for name in ("out", "cache") if afresh else ():
        shutil.rmtree(Path(folder, name), ignore_errors=True)
    environment = os.environ | {"HELM_COMPAT_CACHE": f"{folder}/cache", "no_proxy": "*"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    timer = [sys.executable, "-c", _TIMER, *command]
    done = subprocess.run(timer, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def migrating(source: str) -> list[str]:
    return [*COMMAND, "migrate", source, "--out", "out"]


def small_release(kind: str, folder: str) -> list[str]:
    with stand_in(kind, 100) as (server, url):
        path = "/download/storage/v1/b/public/o/{}?alt=media" if kind == "Bucket" else "/{}"
        paths = (path.format(quote(name, safe="")) for name in server.files)
        Path(folder, "paths").write_text("\n".join(paths))
        bare, ours = [], []
        for _ in range(ROUNDS):
            downloader = [sys.executable, "-c", _BARE_DOWNLOADER, str(server.server_port)]
            bare.append(timed(downloader, folder).seconds)
            server.requests.clear()
            ours.append(timed(migrating(url), folder).seconds)
        downloads = Counter(server.downloaded())
        assert downloads.keys() == server.files.keys()
        server.requests.clear()
        timed(migrating(url), folder, afresh=False)
        fetched_again = len(server.downloaded())
        server.requests.clear()
        timed([*COMMAND, "summarize", url, "--metric", "exact_match"], folder)
        return [
            f"{min(ours) / min(bare):.1f}x ({min(ours):.1f} s to {min(bare):.1f} s)",
            str(max(downloads.values())),
            str(len(server.requests)),
            str(fetched_again),
        ]


def large_release(kind: str, folder: str, runs: int) -> str:
    with stand_in(kind, runs) as (_, url):
        return str(timed(migrating(url), folder))


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass


def large_file(folder: str, megabytes: int, release: str) -> list[Cost]:
    """From disk and over HTTP. The stand-ins hold their files in memory, so this one does not."""
    path = Path(folder, "scenario_state.json")
    write_state(path, megabytes, release)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{path.name}"
        costs = [timed(migrating(source), folder) for source in (str(path), url)]
        server.shutdown()
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="in the large release")
    parser.add_argument("--megabytes", type=int, default=1000, help="in the large file")
    parser.add_argument("--python", default=sys.executable, help="of the helm-compat to measure")
    options = parser.parse_args()
    COMMAND[0] = options.python
    rows = (
        "`migrate` of 100 runs, beside a bare downloader with 16 connections",
        "Downloads of each file",
        "Requests for `summarize`",
        "Files that a second `migrate` fetches",
        f"`migrate` of {options.runs:,} runs",
    )
    with tempfile.TemporaryDirectory() as folder:
        columns = [
            [*small_release(kind, folder), large_release(kind, folder, options.runs)]
            for kind in ("Bucket", "WebServer")
        ]
        print_row("Work", "Bucket", "Web server")
        print_row(*["---"] * 3)
        for row in zip(rows, *columns, strict=True):
            print_row(*row)
        print()
        print_row("`migrate` of one file", "From disk", "Over HTTP")
        print_row(*["---"] * 3)
        for release in ("0.1.0", "0.5.16"):
            costs = large_file(folder, options.megabytes, release)
            print_row(f"{options.megabytes:,} MB from {release}", *costs)


if __name__ == "__main__":
    main()
