"""HELM's leaderboards of a release on a far server: python -m benchmarks.far_leaderboards

The server is on loopback, lists no folder, and waits 50 ms on each request and each new connection.
Each command is timed by the clock, with its start-up. Name another `helm-compat` as an argument to
time it too.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

from benchmarks.inputs import CORPUS
from benchmarks.measure import print_row

MODELS, GROUPS, DELAY, ROUNDS, MOST_TIMES = 20, 5, 0.05, 3, 3

# It is told the path of every file, keeps its 16 connections open, and checks nothing.
BARE_DOWNLOADER = """
import http.client, sys, threading
port, *paths = sys.argv[1:]
paths = iter(paths)
def download():
    connection = http.client.HTTPConnection("127.0.0.1", int(port))
    for path in paths:
        connection.request("GET", path)
        with connection.getresponse() as response:
            assert response.status == 200 and response.read()
for _ in range(16):
    threading.Thread(target=download).start()
"""


class SlowHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        time.sleep(DELAY)
        super().setup()

    def send_head(self):
        time.sleep(DELAY)
        self.server.requests.append(f"{self.command} {self.path}")
        if os.path.isfile(self.translate_path(self.path)):
            return super().send_head()
        self.send_response(404)
        self.send_header("Content-Length", "0")
        self.end_headers()
        return None

    def log_message(self, *arguments: object) -> None:
        pass


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 128
    requests: list[str]


def write_release(root: Path) -> list[str]:
    """Write the release r1 of copies of a real run. Returns the paths of their specs and stats."""
    sample, groups = CORPUS / "0.5.16" / "runs" / "v1" / "qa", [f"g{n}" for n in range(GROUPS)]
    stats, runs = json.loads((sample / "stats.json").read_bytes()), []
    for group in groups:
        for model in (f"m{number}" for number in range(MODELS)):
            spec = json.loads((sample / "run_spec.json").read_bytes())
            spec |= {"name": f"{group}:model={model}", "groups": [group]}
            spec["adapter_spec"] |= {"model": model, "model_deployment": model}
            folder = shutil.copytree(sample, root / "runs" / "v1" / spec["name"])
            (folder / "run_spec.json").write_text(json.dumps(spec, indent=2))
            runs.append({"run_path": f"runs/v1/{spec['name']}", "run_spec": spec, "stats": stats})
    names = [run["run_spec"]["name"] for run in runs]
    files = {
        "summary.json": {"release": "r1", "suites": ["v1"], "date": "2024-01-01"},
        "runs.json": runs,
        "run_specs.json": [run["run_spec"] for run in runs],
        "runs_to_run_suites.json": dict.fromkeys(names, "v1"),
        "schema.json": {
            "metrics": [{"name": "exact_match", "lower_is_better": False}],
            "metric_groups": [
                {"name": "a", "metrics": [{"name": "exact_match", "split": "valid"}]}
            ],
            "run_groups": [{"name": group, "metric_groups": ["a"]} for group in groups],
        },
    }
    (root / "releases" / "r1").mkdir(parents=True)
    for name, value in files.items():
        (root / "releases" / "r1" / name).write_text(json.dumps(value, indent=2))
    return [
        quote(f"/runs/v1/{name}/{file}")
        for name in names
        for file in ("run_spec.json", "stats.json")
    ]


def timed(command: list[str], server: SlowServer) -> tuple[float, int]:
    """The least seconds that the command takes, and its number of requests."""
    environment = os.environ | {"no_proxy": "*"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    times = []
    for _ in range(ROUNDS):
        server.requests, start = [], time.perf_counter()
        done = subprocess.run(command, env=environment, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
        if b"blank" in done.stderr:
            sys.exit(f"Some cells have no score: {done.stderr.decode()}")
    return min(times), len(server.requests)


def main() -> None:
    commands = [str(Path(sys.executable).with_name("helm-compat")), *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as root:
        paths = write_release(Path(root))
        with SlowServer(("127.0.0.1", 0), partial(SlowHandler, directory=root)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            port = str(server.server_port)
            url = f"http://127.0.0.1:{port}/releases/r1"
            bare = timed([sys.executable, "-c", BARE_DOWNLOADER, port, *paths], server)
            costs = [timed([command, "summarize", url], server) for command in commands]
            server.shutdown()
    print_row("Program", "Time", "Requests", "Beside the bare download")
    print_row(*["---"] * 4)
    for name, (seconds, requests) in zip(["bare download", *commands], [bare, *costs], strict=True):
        print_row(name, f"{seconds:.2f} s", requests, f"{seconds / bare[0]:.1f}x")
    if costs[0][0] > MOST_TIMES * bare[0]:
        sys.exit(f"summarize must take at most {MOST_TIMES} times as long as the bare download.")


if __name__ == "__main__":
    main()
