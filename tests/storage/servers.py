"""Stand-ins on loopback for a static web server and for Google Cloud Storage.

The bucket follows Google's documentation of decompressive transcoding and of `objects.list`.
"""

import base64
import gzip
import hashlib
import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import google_crc32c


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes = b""
    # How many bytes are sent before the connection is dropped.
    cut_at: int | None = None
    # "headers" or "body": from there on, the answer comes a byte at a time and slowly.
    drips_from: str | None = None


def whole(body, headers=None, status=200):
    return Answer(status, {"Content-Length": len(body)} | (headers or {}), body)


PAGE = whole(b"<!doctype html><title>Sign in</title>", {"Content-Type": "text/html; charset=utf-8"})


def md5(content):
    return base64.b64encode(hashlib.md5(content).digest()).decode()


def crc32c(content):
    return base64.b64encode(google_crc32c.Checksum(content).digest()).decode()


def from_range(request, body, headers):
    start, end = request.headers["Range"].removeprefix("bytes=").split("-")
    part = body[int(start) : int(end) + 1 if end else None]
    place = f"bytes {start}-{int(start) + len(part) - 1}/{len(body)}"
    return whole(part, headers | {"Content-Range": place}, 206)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)
        time.sleep(self.server.delay)

    def do_GET(self):
        time.sleep(self.server.delay)
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.name, answer = self.server.answer(self, url.path)
        self.server.requests.append((self.command, self.name))
        answer = self.server.fault(self, answer) or answer
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        # An answer without a length ends with its connection, and a broken one loses it.
        if answer.headers.get("Content-Length") != len(answer.body[: answer.cut_at]):
            self.close_connection = True
            if answer.cut_at is None:
                self.send_header("Connection", "close")
        if answer.drips_from == "headers":
            self.flush_headers()
            self.drip(b"X-Padding: " + b"x" * 900 + b"\r\n")
        self.end_headers()
        if self.command == "GET":
            send = self.drip if answer.drips_from == "body" else self.wfile.write
            send(answer.body[: answer.cut_at])

    def drip(self, content):
        for byte in content:
            self.wfile.write(bytes([byte]))
            time.sleep(0.05)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Serves `files`, by path. `fault(request, answer)` may return another answer.

    `delay` is the seconds that each request and each new connection takes.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.connections = {}, [], []
        self.gzipped, self.delay = False, 0
        self.fault = lambda request, answer: None

    def handle_error(self, request, client_address):
        pass  # A reader may hang up once it has what it needs.

    def stored(self, name):
        return gzip.compress(self.files[name], 1, mtime=0) if self.gzipped else self.files[name]

    def downloaded(self):
        return [name for method, name in self.requests if method == "GET" and name in self.files]


class WebServer(Server):
    def answer(self, request, path):
        # As on S3, an unescaped plus stands for a space.
        name = unquote(path.replace("+", " "))[1:]
        if name not in self.files:
            return name, whole(b"", status=404)
        body = self.stored(name)
        headers = {"ETag": f'"{md5(body)}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if self.gzipped:
            return name, whole(body, headers | {"Content-Encoding": "gzip"})
        if request.headers["Range"] and request.headers["If-Range"] == headers["ETag"]:
            return name, from_range(request, body, headers)
        return name, whole(body, headers)


class Bucket(Server):
    """The bucket `public`. With `token`, it refuses requests that lack that token.

    With `composite`, its objects have no MD5.
    """

    PAGE = 5
    token = None
    composite = False

    def __init__(self):
        super().__init__()
        # The day of the month on which an object was uploaded, if not the first.
        self.days = {}

    def generation(self, name):
        return str(google_crc32c.value(self.files[name]))

    def answer(self, request, path):
        bucket, _, name = path.partition("/storage/v1/b/")[2].partition("/o")
        name = unquote(name[1:])
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return "", self.json({"error": {"code": 401, "message": "Anonymous caller"}}, 401)
        is_gone = name and name not in self.files
        if name and not is_gone and "generation" in request.query:
            is_gone = request.query["generation"] != self.generation(name)
        if bucket != "public" or is_gone:
            return "", self.json({"error": {"code": 404, "message": "Not Found"}}, 404)
        if request.query.get("alt") == "media":
            return name, self.media(request, name)
        return "", self.json(self.metadata(name) if name else self.listing(request.query))

    def json(self, value, status=200):
        return whole(json.dumps(value).encode(), {"Content-Type": "application/json"}, status)

    def metadata(self, name):
        stored = self.stored(name)
        item = {"kind": "storage#object", "bucket": "public", "name": name}
        item |= {"size": str(len(stored)), "crc32c": crc32c(stored), "etag": md5(stored)}
        item |= {"generation": self.generation(name)}
        item |= {} if self.composite else {"md5Hash": md5(stored)}
        item["updated"] = f"2024-01-{self.days.get(name, 1):02}T00:00:00.000Z"
        return item | ({"contentEncoding": "gzip"} if self.gzipped else {})

    def listing(self, query):
        prefix, found = query.get("prefix", ""), set()
        for name in filter(lambda name: name.startswith(prefix), self.files):
            folder, slash, _ = name.removeprefix(prefix).partition("/")
            found.add(prefix + folder + slash if query.get("delimiter") else name)
        start = int(query.get("pageToken", 0))
        end = start + min(int(query.get("maxResults", self.PAGE)), self.PAGE)
        names = sorted(found)[start:end]
        is_prefix = {name: name.endswith("/") and name != prefix for name in names}
        page = {
            "kind": "storage#objects",
            "items": [self.metadata(name) for name in names if not is_prefix[name]],
            "prefixes": [name for name in names if is_prefix[name]],
            "nextPageToken": str(end) if end < len(found) else None,
        }
        return {key: value for key, value in page.items() if value}

    def media(self, request, name):
        stored = self.stored(name)
        headers = {
            "x-goog-hash": f"crc32c={crc32c(stored)}"
            + ("" if self.composite else f",md5={md5(stored)}"),
            "x-goog-generation": self.generation(name),
            "ETag": md5(stored),
            "x-goog-stored-content-encoding": "gzip" if self.gzipped else "identity",
            "x-goog-stored-content-length": len(stored),
        }
        if self.gzipped and "gzip" not in request.headers.get("Accept-Encoding", ""):
            # Transcoded: no length, no encoding, and any range is ignored.
            return Answer(200, headers, self.files[name])
        headers |= {"Content-Encoding": "gzip"} if self.gzipped else {}
        return (
            from_range(request, stored, headers)
            if request.headers["Range"]
            else whole(stored, headers)
        )


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            for connection in server.connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
