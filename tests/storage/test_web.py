import gzip
import json
import socket

import pytest

import compat
from tests.storage.outputs import AWKWARD, names_of
from tests.storage.servers import Answer, whole
from tests.support import tree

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

    (run,) = compat.find_runs(f"{web.url}/runs/v1", on_error=lambda error: None)

    assert (run.path, run.files) == (f"{web.url}/runs/v1/qa:model=x_y", ["stats.json"])


def test_a_suite_without_an_index_is_told_which_file_it_needs(web):
    web.files = {"runs/v1/schema.json": b"{}", STATS: web.files[STATS]}

    with pytest.warns(compat.CompatWarning, match="only schema.json.*needs the run_specs.json"):
        assert list(compat.find_runs(f"{web.url}/runs/v1")) == []


def test_a_filter_asks_for_nothing_of_other_runs(web):
    assert names_of(compat.find_runs(f"{web.url}/releases/r1", model="a")) == RELEASED[:1]

    assert not [name for _, name in web.requests if name.startswith("runs/v2")]


def test_a_run_that_is_not_on_the_server_is_a_warning(web, files, cli, tmp_path):
    web.files = {name: content for name, content in files.items() if "model=a/" not in name}
    suite = f"{web.url}/runs/v1"

    with pytest.warns(compat.CompatWarning, match="runs that are not there: qa:model=a"):
        assert names_of(compat.find_runs(suite)) == [("v1", "qa:model=b")]
    checked = cli("check", suite)
    assert checked.exit_code == 0
    assert "not there: qa:model=a" in checked.stdout
    assert compat.migrate(suite, tmp_path).counts["failed"] == 1


@pytest.mark.parametrize(
    "name", [STATS, "runs/v1/qa:model=a/run_spec.json", "runs/v1/groups/latex/tides_all.tex"]
)
def test_a_file_that_an_index_promises_and_the_server_lacks_is_named(web, cli, tmp_path, name):
    del web.files[name]

    for command in (["migrate", "--out", tmp_path], ["check"]):
        result = cli(*command, f"{web.url}/runs/v1")
        assert result.exit_code == 1
        assert name.rpartition("/")[2] in result.output
        assert "the server answers 404" in result.output


@pytest.mark.parametrize("absent", [404, 403])
def test_files_that_are_stored_as_gz_are_found(web, files, local, tmp_path, absent):
    for name in [name for name in files if name.endswith(".json")]:
        web.files[f"{name}.gz"] = gzip.compress(web.files.pop(name))
    web.fault = lambda request, answer: answer.status == 404 and whole(b"", status=absent)
    compat.migrate(local / "runs/v1", tmp_path / "expected")

    compat.migrate(f"{web.url}/runs/v1", tmp_path / "out")

    assert tree(tmp_path / "out") == tree(tmp_path / "expected")


@pytest.mark.parametrize("lacking", ["summary.json", "run_specs.json"])
def test_a_message_in_place_of_the_index_is_refused(web, lacking):
    del web.files[f"runs/v1/{lacking}"]
    web.files["runs/v1/runs_to_run_suites.json"] = b'{"message": "API rate limit exceeded"}'

    with pytest.raises(compat.CompatError, match=r"runs_to_run_suites\.json: not an index of runs"):
        list(compat.find_runs(f"{web.url}/runs/v1", on_error="raise"))


@pytest.mark.parametrize("refusal", [400, 403, 404])
def test_a_redirect_may_lead_to_a_url_that_is_signed_for_get(web, refusal):
    def sign(request, answer):
        if "sig" not in request.query:
            return whole(b"", {"Location": f"{request.path}?sig=1"}, 302)
        return request.command != "GET" and whole(b"", status=refusal)

    web.fault = sign

    assert len(compat.open_run(f"{web.url}/runs/v1/qa:model=a").stats) > 1


@pytest.mark.parametrize("encoding", ["", "aws-chunked", "gzip, aws-chunked", "aws-chunked,GZIP"])
def test_an_encoding_that_s3_keeps_from_the_upload_is_none(web, files, encoding):
    web.gzipped = "gzip" in encoding.lower()
    web.fault = lambda request, answer: answer._replace(
        headers=answer.headers | {"Content-Encoding": encoding}
    )

    stats = compat.open_run(f"{web.url}/runs/v1/qa:model=a").stats

    assert stats == compat.from_json(files[STATS], list[compat.Stat])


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
