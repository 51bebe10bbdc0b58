"""Migrating over loopback HTTP and from disk: `python benchmarks/web.py [MEGABYTES]`."""

import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from inputs import write_state
from measure import measure, print_row


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass

    def handle(self) -> None:
        # A reader may hang up once it has seen enough of a file.
        with suppress(ConnectionError):
            super().handle()


def main(megabytes: int) -> None:
    print_row("File", "From disk", "Over HTTP", "Ratio")
    print_row(*["---"] * 4)
    for release in ("0.1.0", "0.5.16"):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "run", "scenario_state.json")
            path.parent.mkdir()
            write_state(path, megabytes, release)
            # The server runs in this process, so its CPU time is not counted.
            handler = partial(QuietHandler, directory=path.parent)
            with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                sources = (str(path), f"http://127.0.0.1:{server.server_port}/{path.name}")
                programs = [
                    ("import compat", f"assert compat.migrate({each!r}, 'out').ok")
                    for each in sources
                ]
                disk, web = measure(programs, path, rounds=2)
                server.shutdown()
        print_row(
            f"{megabytes:,} MB from {release}", disk, web, f"{web.seconds / disk.seconds:.2f}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
