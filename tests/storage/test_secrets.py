"""Passwords, signatures and configured headers reach their own server, and nothing else."""

import base64
import logging
import pickle
import socket
import subprocess
import sys

import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.storage.servers import WebServer, serving, whole
from tests.support import tree

STATS = "runs/v1/qa:model=a/stats.json"
BASIC = f"Basic {base64.b64encode(b'me:hush@1').decode()}"


@pytest.fixture
def guarded(web):
    """Gives the URL of a path, on a server that wants both a password and a signature."""

    def guard(request, answer):
        is_let_in = request.headers["Authorization"] == BASIC and request.query == {"sig": "hush2"}
        return None if is_let_in else whole(b"", status=401)

    web.fault = guard
    return lambda path: f"{web.url.replace('//', '//me:hush%401@')}/{path}?sig=hush2"


@pytest.mark.parametrize("path", ["runs/v1", "runs/absent"])
def test_no_output_holds_a_secret(guarded, path, files, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))
    files["runs/v1/qa:model=b/scenario.json"] = b"{"
    url = guarded(path)
    commands = [
        ["list", url],
        ["list", url, "--model", "nobody"],
        ["check", url],
        ["diff", url, guarded("runs/v2")],
        ["show", url],
        ["migrate", url, "--out", tmp_path / "out"],
        ["summarize", url, "--metric", "exact_match"],
        ["summarize", url, "--model", "nobody"],
        ["summarize", guarded("runs/v2"), "--schema", guarded(f"{path}/schema.json")],
        ["compare", url, guarded("runs/v2"), "--metric", "exact_match"],
        ["report", url, "--metric", "exact_match", "--out", tmp_path / "page.html"],
        ["export", url, "--out", tmp_path / "table.csv"],
    ]

    printed = [cli(*command, "--format", "json").output for command in commands]

    assert [text for text in printed if "hush" in text or "401 Unauthorized" in text] == []
    stored = tree(tmp_path)
    assert [name for name, content in stored.items() if b"hush" in content] == []
    assert path != "runs/v1" or {"cache", "out", "page.html", "table.csv"} == {
        n.split("/")[0] for n in stored
    }


def test_no_log_holds_a_secret(web, caplog):
    faults = iter([whole(b"", status=503), whole(b"", {"Location": "?sig=hush3"}, 302)])
    web.fault = lambda request, answer: next(faults, None)
    caplog.set_level(logging.DEBUG)

    compat.load(f"{web.url}/{STATS}?sig=hush2")
    logging.getLogger("urllib3.connectionpool").debug("Retry: %s", "/own?page=2")

    assert "hush" not in caplog.text
    assert any(text.startswith("Retry") and "json?***" in text for text in caplog.messages)
    assert caplog.messages[-1] == "Retry: /own?page=2"


def test_other_processes_get_the_secrets(guarded):
    run = next(compat.find_runs(guarded("runs/v1")))
    program = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer).stats))"

    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(run))

    assert int(printed) == len(compat.open_run(run.path).stats)
    assert compat.check(guarded("runs/v1"), jobs=2).ok


def test_a_secret_is_sent_only_where_it_was_given(guarded, web):
    assert compat.load(guarded(STATS))

    for url in (f"{web.url}/{STATS}", guarded(STATS).replace("hush2", "other")):
        with pytest.raises(compat.CompatError, match="401"):
            compat.load(url)
    with pytest.raises(compat.CompatError, match="give the whole URL"):
        compat.load(f"{web.url}/{STATS}?***99")


def test_a_new_signature_does_not_make_a_migration_start_again(web, tmp_path):
    compat.migrate(f"{web.url.replace('//', '//me:a@')}/runs/v1?sig=1", tmp_path)

    again = compat.migrate(f"{web.url.replace('//', '//me:b@')}/runs/v1?sig=2", tmp_path)

    assert set(again.counts) == {"done"}


@pytest.fixture
def refusal_of(monkeypatch):
    """The error of `load` for a name that is none of HELM's, which comes before any request."""
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("it sent a request"))

    def refusal(url):
        with pytest.raises(compat.CompatError) as caught:
            compat.load(url)
        return caught.value

    return refusal


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@a.test/runs/qa:x=a@b", "https://***@a.test/runs/qa:x=a@b"),
        ("https://me:p/w@b.test:8/runs", "https://***@b.test:8/runs"),
        ("https://me:p@w@c.test?key=1", "https://***@c.test?***"),
        ("https://d.test:8/qa:x=a@b", "https://d.test:8/qa:x=a@b"),
        ("simplecache::sftp://me:pw@e.test/a?b", "simplecache::sftp://***@e.test/a?b"),
        ("zip://qa:x=a@b::https://f.test/get?key=1", "zip://qa:x=a@b::https://f.test/get?***"),
        ("abfs://container@account/runs", "abfs://container@account/runs"),
        ("memory://qa:x=a@b", "memory://qa:x=a@b"),
    ],
)
def test_what_counts_as_a_secret(url, shown, refusal_of):
    assert refusal_of(url).file == refusal_of(shown).file == shown


@pytest.mark.parametrize(("account", "sent"), [("token", b"token:"), ("me:p@w", b"me:p@w")])
def test_a_secret_is_sent_as_it_was_typed(web, account, sent):
    seen = []
    web.fault = lambda request, answer: seen.append(request.headers["Authorization"])

    compat.load(f"{web.url.replace('//', f'//{account}@')}/{STATS}")

    assert seen == [f"Basic {base64.b64encode(sent).decode()}"]


@given(st.lists(st.sampled_from([*":/@?#%*[]. a1", "::", "://", "https", "zip", ".zip", "\n"])))
def test_any_text_is_a_location_or_an_error(refusal_of, pieces):
    for scheme in ("", "https://", "zip://"):
        for name in ("", "/a.json"):
            assert str(refusal_of(scheme + "".join(pieces) + name))


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_headers_follow_a_redirect_only_on_their_own_server(web, monkeypatch, status):
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"X-Key": "1", "Cookie": "a=b"}})
    seen = []

    def note(request, answer):
        seen.append([request.headers[name] for name in ("Authorization", "X-Key", "Cookie")])

    with serving(WebServer()) as front:
        places = {"stats.json": "/moved", "moved": f"{web.url}/{STATS}"}
        web.fault = note
        front.fault = lambda request, answer: (
            note(request, answer) or whole(b"", {"Location": places[request.name]}, status)
        )

        assert compat.load(front.url.replace("//", "//me:hush%401@") + "/stats.json")

    assert seen == [[BASIC, "1", "a=b"], [BASIC, "1", "a=b"], [None, None, None]]


@pytest.mark.parametrize(
    ("target", "message"), [("/again", "redirects more than"), ("file:///x", "no usable URL")]
)
def test_a_redirect_to_nowhere_is_an_error(web, target, message):
    web.fault = lambda *_: whole(b"", {"Location": target}, 302)

    with pytest.raises(compat.CompatError, match=message):
        compat.load(f"{web.url}/{STATS}")


@pytest.mark.parametrize("variable", ["ALL_PROXY", "all_proxy", "http_proxy"])
def test_a_proxy_is_used_unless_the_host_is_exempt(web, files, monkeypatch, variable):
    for name in ("no_proxy", "http_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with serving(WebServer()) as proxy:
        proxy.files = {STATS: b"[]"}
        proxy.fault = lambda request, answer: (
            request.headers["Proxy-Authorization"] != BASIC and whole(b"", status=407)
        )
        monkeypatch.setenv(variable, proxy.url.replace("//", "//me:hush%401@"))

        assert compat.load(f"{web.url}/{STATS}") == []
        for exempt in ("127.0.0.1", "example.org, 127.0.0.0/8"):
            monkeypatch.setenv("no_proxy", exempt)
            assert compat.load(f"{web.url}/{STATS}") != []
        assert len(proxy.requests) == 1


def test_the_password_in_the_url_counts_and_not_that_in_netrc(guarded, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login you password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    assert compat.load(guarded(STATS))


def test_a_setting_that_cannot_be_used_is_not_quoted(web, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"X-Key": "hush\nmore"}})
    with pytest.raises(compat.CompatError, match=r"is not one line of text$"):
        compat.load(f"{web.url}/{STATS}")

    monkeypatch.setitem(fsspec.config.conf, "http", {})
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", "gopher://me:hush@127.0.0.1:1")
    with pytest.raises(compat.CompatError, match=r"ALL_PROXY holds no usable URL$"):
        compat.load(f"{web.url}/{STATS}")
