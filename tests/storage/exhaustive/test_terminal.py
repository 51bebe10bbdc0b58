"""The command in a process of its own: Ctrl-C, the progress bar, and what it imports."""

import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from tests.support import COMMAND, run_of


def test_ctrl_c_does_not_wait_for_a_silent_server(bucket, tmp_path):
    is_asked, is_over = threading.Event(), threading.Event()

    def fall_silent(request, answer):
        if ":" in request.name:
            is_asked.set()
            is_over.wait(120)

    bucket.fault = fall_silent
    command = [*COMMAND, "migrate", "gs://public/runs/v1", "--out", tmp_path, "-j1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert is_asked.wait(60)
            process.send_signal(signal.SIGINT)
            # A request that is not cut short takes longer than this to stall.
            assert process.communicate(timeout=15)[1].endswith("interrupted\n")
        finally:
            is_over.set()
            process.kill()


def test_a_terminal_gets_a_bar(bucket, tmp_path):
    bucket.delay = 0.3
    reading_end, terminal = pty.openpty()
    command = [*COMMAND, "migrate", "gs://public/runs/v1/qa:model=a", "--out", tmp_path]
    shown = b""

    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        with suppress(OSError), open(reading_end, "rb", buffering=0) as screen:
            while chunk := screen.read(1 << 16):
                shown += chunk

    assert process.returncode == 0
    assert b"Migrating" in shown
    assert b"kB" in shown


@pytest.mark.parametrize("arguments", [["--help"], ["list", str(run_of("0.5.16"))]])
def test_local_work_imports_nothing_of_the_network(arguments, monkeypatch):
    # Measuring coverage would itself import multiprocessing.
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]

    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"requests", "fsspec", "multiprocessing", "rich.progress"})
