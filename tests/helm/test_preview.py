"""``helm-compat preview``, and what ``helm-run`` says of a mistake."""

import json
import socket
import sys

import pytest
from click.testing import CliRunner
from helm.benchmark.model_deployment_registry import (
    ClientSpec,
    ModelDeployment,
    register_model_deployment,
)
from helm.benchmark.tokenizer_config_registry import (
    TokenizerConfig,
    TokenizerSpec,
    register_tokenizer_config,
)

import compat.helm
from tests.helm import probes
from tests.helm.environments import STOCK
from tests.support import main

FILE = "from_file:path=rows.jsonl,input=q,reference=a"
SUFFIX = "adapter=tests.helm.probes.Suffix"
BROKEN = """
from helm.benchmark.adaptation.adapters.generation_adapter import GenerationAdapter

class Broken(GenerationAdapter):
    def generate_requests(self, instance, *_):
        return instance.data["absent"]
"""


@pytest.fixture
def folder(bench):
    rows = [{"q": f"Say\n\x1b{n}", "a": "yes", "deep": {"n": [n]}} for n in range(5)]
    (bench.folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (bench.folder / "broken.py").write_text(BROKEN)
    return bench.folder


@pytest.fixture
def preview(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, ["preview", *map(str, arguments)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "json" in arguments else result

    return invoke


def test_the_first_requests_are_shown_and_nothing_is_sent_or_written(preview, folder):
    before = set(folder.rglob("*"))

    result = preview(FILE, "--model", "probe/one", "--limit", 1)

    assert result.stdout.splitlines()[2:] == [
        "Instance id0",
        "  | Say",
        "  | \\x1b0",
        "  |",
        '  model="probe/one" temperature=0.0 max_tokens=100 stop_sequences=["\\n"]',
        "  data.deep.n[0]: 0",
        "",
        "Nothing was sent. 1 run: 5 requests, 35 prompt tokens.",
    ]
    assert (probes.PROMPTS, set(folder.rglob("*"))) == ([], before)


@pytest.mark.parametrize("entry", [FILE, "simple_mcqa:data_augmentation=typo_hard"])
def test_the_requests_are_those_that_a_run_sends(preview, bench, entry):
    report = preview(
        f"{entry},model=probe/two", "--model", "probe/one", "-m", 3, "--format", "json"
    )

    (spec,) = bench.specs(f"{entry},model=probe/one", max_eval_instances=3)
    bench.run(spec, dry_run=True)
    assert report["requests"] == [
        {
            "run": spec.name,
            "instance_id": state["instance"]["id"],
            "request": state["request"],
            "data": compat.flatten(state["instance"].get("data")),
        }
        for state in bench.read(spec.name, "scenario_state.json")["request_states"]
    ]
    for total in ("num_requests", "num_prompt_tokens"):
        assert report[total] == bench.stat(spec.name, total)["sum"] > 0


def test_a_sweep_from_a_conf_file_shows_what_differs(preview, folder):
    long = "long " * 40
    words = f'args.word="{long}a {long}"+"{long}b {long}"'
    entries = [f"{FILE},{SUFFIX},{words}", f"{FILE},{SUFFIX},{words.split('+')[0]},args.unread=1"]
    conf = [{"description": entry, "priority": 1} for entry in entries]
    (folder / "entries.conf").write_text(json.dumps({"entries": conf}), encoding="utf-8-sig")

    result = preview("entries.conf", "--limit", 1)

    second, third = result.stdout.split("\nRun ")[1:]
    assert "5 of them differ from run 1" in second
    assert f"\n- | ...{'long ' * 12}a{' long' * 12}...\n+ | ...{'long ' * 12}b " in second
    assert "Every request is the same as in run 1." in third
    assert "the model is simple/model1" in result.stderr


def test_calls_to_the_model_are_shown_and_counted(preview):
    entry = f"{FILE},adapter=tests.helm.probes.Chatting"

    report = preview(entry, "-m", 1, "--format", "json")

    assert (len(report["requests"]), len(report["model_calls"]), report["num_requests"]) == (
        1,
        4,
        5,
    )
    assert report["model_calls"][0]["caller"] == "tests.helm.probes.Chatting"
    assert "No instance, through call_model\n  user:\n  | Hello\n" in preview(entry).stdout


def test_an_answered_request_is_shown_with_its_answer_and_not_counted(preview):
    result = preview(f"{FILE},answer=a,model=my/system", "--limit", 1)

    assert '  answered without being sent: "yes"\n' in result.stdout
    assert result.stdout.endswith("1 run: 0 requests, 0 prompt tokens.\n")


def test_what_cannot_be_known_is_said(folder):
    notes = compat.helm.preview("two_turns", "examiner").notes.as_list()

    for part in ("annotators", "empty answers"):
        assert any(part in note for note in notes)


def test_a_tokenizer_that_is_a_service_is_not_reached(preview):
    with socket.create_server(("127.0.0.1", 0)) as server:
        spec = TokenizerSpec("tests.helm.probes.RemoteTokenizer", {"port": server.getsockname()[1]})
        register_tokenizer_config(TokenizerConfig("probe/remote", spec))
        deployment = ModelDeployment(
            "probe/far", ClientSpec("absent"), None, "probe/remote", max_sequence_length=103
        )
        register_model_deployment(deployment)

        result = preview(FILE, "--model", "probe/far")

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.stdout.endswith("5 requests, about 15 prompt tokens.\n")
    assert "need a download or an account: probe/remote" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a run entry"),
        (["--conf-paths", "absent.conf"], "absent.conf: no such file"),
        (["--conf-paths", "rows.jsonl"], "rows.jsonl: not a conf file"),
        ([FILE, "--plugins", "./absent.py"], "absent.py: no such file"),
        ([f"{FILE},max_tokens=3000"], "leaves no room for a prompt in the 2048 tokens"),
        ([f"{FILE},adapter=absent.Adapter"], "cannot import absent.Adapter"),
        ([f"{FILE},score_by.exact_match=deep.m[0]"], "did you mean data.deep.n[0]"),
        ([f"{FILE},metrics=exact_mach"], "did you mean exact_match"),
        ([f"{FILE},metrics=absent.Metric"], "the metric absent.Metric cannot be built"),
        ([f"{FILE},instructions=Be brief"], 'write instructions="Be brief"'),
        ([f"{FILE},instructions=Be brief, please"], 'instructions="a, b"'),
        (['simple_mcqa:instructions="Be brief"'], "only from_file takes text"),
        ([f"{FILE},answer=a"], "as in model=my/system"),
    ],
)
def test_a_mistake_is_one_line(preview, arguments, message):
    (line,) = preview(*arguments, status=2).stderr.splitlines()

    assert message in line


def test_an_error_in_the_authors_code_keeps_its_traceback(preview, folder):
    (folder / "needy.py").write_text("import not_installed")

    assert 'instance.data["absent"]' in preview(f"{FILE},adapter=broken.Broken", status=2).stderr
    assert 'needy.py", line 1' in preview(f"{FILE},adapter=needy.Any", status=2).stderr
    assert 'needy.py", line 1' in preview(FILE, "--plugins", "needy.py", status=2).stderr


def test_it_needs_no_enable_and_no_nltk_data(folder):
    (folder / "empty").mkdir()
    # The download's address is a closed port, and nltk would report its failure.
    nowhere = {"NLTK_DATA": "empty", "HOME": str(folder), "https_proxy": "http://127.0.0.1:9"}

    result = STOCK.run("helm-compat", "preview", "simple_mcqa", "-m", 2, cwd=folder, **nowhere)

    assert result.stdout.splitlines()[-1].startswith("Nothing was sent. 1 run: 2 requests")
    assert "nltk" not in result.stderr
    assert "helm-compat enable" in result.stderr


def test_it_imports_none_of_the_libraries_that_make_helm_slow_to_start(folder):
    code = f"import sys, compat.helm; compat.helm.preview({FILE!r}); print(*sys.modules)"

    imported = STOCK.run_python("-c", code, cwd=folder).stdout.split()

    assert "helm.benchmark.runner" in imported
    assert not {"nltk", "spacy", "torch", "transformers"} & set(imported)


class TestHelmRun:
    def failure(self, enabled, folder, *settings):
        entries = [f"{FILE},model=simple/model1,{setting}" for setting in settings]
        arguments = ("--suite", "s", "-m", 1, "--run-entries", *entries)
        result = enabled.run("helm-run", *arguments, cwd=folder, check=False)
        assert result.returncode == 1
        return result

    def test_a_mistake_in_an_entry_is_one_line(self, enabled, folder):
        result = self.failure(enabled, folder, "adapter=broken.Brokn")

        assert result.stderr.splitlines() == [
            "helm-run: $.adapter_spec.method: broken has no class Brokn; did you mean Broken?"
        ]

    def test_only_the_authors_own_error_has_a_traceback(self, enabled, folder):
        result = self.failure(enabled, folder, "score_by.exact_match=x", "adapter=broken.Broken")

        assert result.stderr.startswith("helm-run: score_by names data.x")
        assert "CompatError" not in result.stdout
        assert 'instance.data["absent"]' in result.stdout
