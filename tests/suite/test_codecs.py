"""The forms that a Python reader may take."""

import re
import sys

import pytest

import compat

SPEC, STATS = "args/object", "text/stats-every-field"
NAMES_ITS_CLASS = "def from_json(text, cls): raise ValueError(repr(cls))\nto_json = str\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module into the current folder, and forgets it afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    loaded = set(sys.modules)

    def write(text, name="reader"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.py").write_text(text)

    yield write
    for name in set(sys.modules) - loaded:
        if name.partition(".")[0] in ("reader", "helm"):
            del sys.modules[name]


def fails_with(fault):
    return pytest.raises(pytest.fail.Exception, match=f"^{re.escape(fault)}")


def faults(codec, root=None, only=(SPEC, STATS)):
    results = compat.conform(codec=codec, root=root, only=only, timeout=60).results
    return [str(fault) for result in results for fault in result.faults]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("reader", "def round_trip(text, file_name): return text"),
        ("reader.py", "def round_trip(text, file_name): return text.encode()"),
        ("reader:parse", "import json\ndef parse(text, file_name): return json.loads(text)"),
        ("reader", "from compat import from_json, to_json"),
        ("reader", "from json import dumps, loads"),
    ],
)
@pytest.mark.helm_cases([SPEC, STATS, "text/encryption-data"])
def test_each_form(module, helm_conform, name, source):
    module(source)

    helm_conform(name)


@pytest.mark.helm_cases([SPEC, STATS])
def test_from_json_gets_the_modules_own_classes_and_else_ours(module, helm_case, helm_conform):
    module(f"{NAMES_ITS_CLASS}class Stat: pass")
    given = {SPEC: repr(compat.RunSpec), STATS: "list[reader.Stat]"}[helm_case.id]

    with fails_with(f"refused: ValueError: {given}\n"):
        helm_conform("reader")


def test_with_a_root_it_gets_only_that_modules_classes(module):
    module(NAMES_ITS_CLASS)
    module("class Stat: pass", "models")

    assert faults("reader", "models") == [
        "refused: LookupError: the reader has no class for run_spec.json",
        "refused: ValueError: list[models.Stat]",
    ]


@pytest.mark.helm_cases(STATS)
def test_helms_codec_gets_helms_classes(module, helm_conform):
    module(NAMES_ITS_CLASS)
    module("", "helm/__init__")
    module(NAMES_ITS_CLASS, "helm/common/codec")
    module("class Stat: pass", "helm/scores")
    fault = "refused: ValueError: list[helm.scores.Stat]"

    assert faults("reader", "helm", only=STATS) == [fault]
    with fails_with(fault):
        helm_conform("helm.common.codec")


def test_a_helm_that_lacks_a_library(module):
    module(NAMES_ITS_CLASS)
    module("", "helm/__init__")
    module("import an_absent_library\nclass Stat: pass", "helm/scores")

    with pytest.raises(compat.CompatError, match="HELM's classes cannot be imported: ModuleNot"):
        faults("reader", "helm")


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("", ["reader"], r"reader is no reader\. It needs round_trip"),
        ("", ["reader:parse"], "reader has no function parse"),
        ("1 / 0", ["reader"], "reader cannot be imported: ZeroDivisionError"),
        (NAMES_ITS_CLASS, ["reader", "json"], "json has none of the classes"),
    ],
)
@pytest.mark.helm_cases(SPEC)
def test_what_is_no_reader(module, helm_conform, source, arguments, message):
    module(source)

    with pytest.raises(compat.CompatError, match=message):
        # The plugin takes no root.
        (faults if arguments[1:] else helm_conform)(*arguments)


@pytest.mark.helm_cases(SPEC)
def test_a_refusal_names_the_innermost_cause(helm_conform):
    class Group(Exception):
        exceptions = (KeyError("name"),)

    def refuse(text, file_name):
        raise Group

    with fails_with("refused: KeyError: 'name'\n"):
        helm_conform(refuse)


@pytest.mark.helm_cases(SPEC)
def test_an_object_is_no_answer(helm_conform):
    with fails_with("crashed: "):
        helm_conform(lambda text, file_name: object())
