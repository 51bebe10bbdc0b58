"""A web server with a certificate, which the `openssl` command makes."""

import ssl
import subprocess

import pytest

import compat
from tests.storage.servers import WebServer, serving


@pytest.mark.parametrize(
    ("address", "variable"),
    [
        ("127.0.0.1", "REQUESTS_CA_BUNDLE"),
        ("127.0.0.1", "CURL_CA_BUNDLE"),
        ("127.0.0.1", "SSL_CERT_FILE"),
        ("127.0.0.1", None),
        ("127.0.0.2", "REQUESTS_CA_BUNDLE"),
    ],
)
def test_https_needs_a_known_certificate_for_that_host(address, variable, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=a"
    names = ["-addext", f"subjectAltName=IP:{address}", "-keyout", tmp_path / "key", "-out", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, tmp_path / "key")
    server = WebServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.files = {"stats.json": b"[]"}
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    if variable:
        monkeypatch.setenv(variable, str(pem))

    with serving(server):
        url = f"{server.url.replace('http', 'https')}/stats.json"
        if variable and address == "127.0.0.1":
            assert compat.load(url) == []
        else:
            with pytest.raises(compat.CompatError, match="certificate is not trusted"):
                compat.load(url)
