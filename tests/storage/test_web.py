import json
import socket
import ssl
import subprocess

import pytest

import compat
from tests.storage.outputs import AWKWARD, names_of
from tests.storage.servers import Answer, WebServer, serving, whole

STATS = "runs/v1/qa:model=a/stats.json"
RELEASED = [("v1", "qa:model=a"), ("v2", "qa:model=b"), ("v2", AWKWARD)]


@pytest.mark.parametrize(
    "lacking", [(), ("summary",), ("runs_to_run_suites",), ("runs_to_run_suites", "run_specs")]
)
def test_any_index_of_a_release_leads_to_its_runs(web, files, lacking):
    for name in lacking:
        del files[f"releases/r1/{name}.json"]

    assert names_of(compat.find_runs(f"{web.url}/releases/r1")) == RELEASED


def test_an_old_suite_has_only_its_specs_and_their_slashes_become_underscores(web, files):
    del files["runs/v1/runs_to_run_suites.json"]
    files["runs/v1/run_specs.json"] = b'[{"name": "qa:model=x/y"}]'
    files["runs/v1/qa:model=x_y/stats.json"] = files[STATS]

    (run,) = compat.find_runs(f"{web.url}/runs/v1")

    assert (run.path, run.files) == (f"{web.url}/runs/v1/qa:model=x_y", ["stats.json"])


def test_a_suite_without_an_index_is_told_which_file_it_needs(web):
    web.files = {"runs/v1/schema.json": b"{}", STATS: web.files[STATS]}

    with pytest.warns(compat.CompatWarning, match="only schema.json.*needs the run_specs.json"):
        assert list(compat.find_runs(f"{web.url}/runs/v1")) == []


def test_a_filter_asks_for_nothing_of_other_runs(web):
    assert names_of(compat.find_runs(f"{web.url}/releases/r1", model="a")) == RELEASED[:1]

    assert not [name for _, name in web.requests if name.startswith("runs/v2")]


def test_a_run_that_is_not_on_the_server_is_a_warning(web, files, cli, tmp_path):
    web.files = {name: each for name, each in files.items() if "model=a/" not in name}
    suite = f"{web.url}/runs/v1"

    with pytest.warns(compat.CompatWarning, match="runs that are not there: qa:model=a"):
        assert names_of(compat.find_runs(suite)) == [("v1", "qa:model=b")]
    checked = cli("check", suite)
    assert checked.exit_code == 0
    assert "not there: qa:model=a" in checked.stdout
    assert compat.migrate(suite, tmp_path).counts["skipped"] == 1


def test_a_url_may_be_typed_with_its_spaces_and_percent_signs(web, files):
    files["my runs/100%/é/stats.json"] = files[STATS]

    assert compat.load(f"{web.url}/my runs/100%/é/stats.json")


def test_a_broken_download_goes_on_where_it_was(web, files):
    starts = []

    def fault(request, answer):
        starts.append(request.headers["Range"])
        return answer._replace(cut_at=len(files[STATS]) // 6 + 1)

    web.fault = fault

    assert compat.load(f"{web.url}/{STATS}") == compat.from_json(files[STATS], list[compat.Stat])
    assert len(set(starts)) == 6


@pytest.mark.parametrize("has_etag", [True, False])
def test_two_versions_of_a_file_are_never_spliced(web, files, has_etag):
    def fault(request, answer):
        web.fault = lambda request, answer: None if has_etag else whole(answer.body)
        files[STATS] = files[STATS].replace(b"name", b"nane", 1)
        return (answer if has_etag else whole(answer.body))._replace(cut_at=500)

    web.fault = fault

    with pytest.raises(compat.CompatError, match="changed while it was being read"):
        compat.load(f"{web.url}/{STATS}")


def test_a_chunked_answer_that_lacks_its_end_is_asked_for_again(web):
    chunks = iter([b"1\r\n[\r\n", b"1\r\n[\r\n1\r\n]\r\n0\r\n\r\n"])
    web.fault = lambda *_: Answer(200, {"Transfer-Encoding": "chunked"}, next(chunks))

    assert compat.load(f"{web.url}/stats.json") == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (whole(b"", status=403), "403 Forbidden; it is not public, or the URL's signature"),
        (whole(b"", status=404), "no such file"),
        (whole(b"[]", {"Content-Encoding": "br"}), "encoding br"),
        (whole(b"[]", {"Content-Encoding": "gzip"}), "damaged gzip data"),
    ],
)
def test_a_refusal_names_its_cause(web, cli, answer, message):
    web.fault = lambda *_: answer

    result = cli("check", f"{web.url}/stats.json?sig=1")

    assert result.exit_code
    assert message in result.output


def test_a_server_that_is_down_and_a_url_that_is_none(cli):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = cli("check", f"http://127.0.0.1:{silent.getsockname()[1]}/runs/v1")

    assert (result.exit_code, "gave up after 4 tries" in result.stderr) == (2, True)
    assert "not a usable URL" in cli("check", "http://127.0.0.1:port/stats.json").stderr


@pytest.mark.parametrize(
    ("address", "is_known"), [("127.0.0.1", True), ("127.0.0.1", False), ("127.0.0.2", True)]
)
def test_https_needs_a_known_certificate_for_that_host(address, is_known, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=a"
    names = ["-addext", f"subjectAltName=IP:{address}", "-keyout", tmp_path / "key", "-out", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, tmp_path / "key")
    server = WebServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.files = {"stats.json": b"[]"}
    if is_known:
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))

    with serving(server):
        url = f"{server.url.replace('http', 'https')}/stats.json"
        if is_known and address == "127.0.0.1":
            assert compat.load(url) == []
        else:
            with pytest.raises(compat.CompatError, match="certificate is not trusted"):
                compat.load(url)


def test_nothing_is_written_to_the_web(web, cli):
    assert "a web server" in cli("migrate", f"{web.url}/runs/v1", "--in-place").stderr
    assert cli("migrate", f"{web.url}/runs/v1", "--dry-run").exit_code == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("groups_metadata.json", []),
        ("groups_metadata.json", {"../../v2/costs": {}}),
        ("groups/tides.json", [{"links": [{"href": "/groups/json/../../../v2/costs.json"}]}]),
        ("groups/tides.json", [1]),
    ],
)
def test_a_table_leads_to_no_other_folder(web, files, name, content):
    files[f"runs/v1/{name}"] = json.dumps(content).encode()

    compat.migrate(f"{web.url}/runs/v1", dry_run=True)

    assert not [name for _, name in web.requests if "v2" in name]
