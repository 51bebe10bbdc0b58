"""The forms that a Python reader may take."""

import sys

import pytest

import compat
from compat.check.suite.manifest import select
from compat.check.suite.readers import ask_function, load_codec
from tests.suite.readers import failing

CASES = select(["args/object", "text/stats-every-field", "text/encryption-data"])
SPEC, _, STATS = CASES
NAMES_ITS_CLASS = "def from_json(text, cls): return repr(cls)\ndef to_json(obj): return obj\n"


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
        if name.partition(".")[0] in ("reader", "models", "helm"):
            del sys.modules[name]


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
def test_each_form(module, name, source):
    module(source)

    assert list(failing(load_codec(name), CASES)) == []


def class_given(case, *arguments):
    return ask_function(load_codec(*arguments), case).content


def test_from_json_gets_the_modules_own_classes_and_else_ours(module):
    module(f"{NAMES_ITS_CLASS}class Stat: pass")

    assert class_given(STATS, "reader") == "list[reader.Stat]"
    assert class_given(SPEC, "reader") == repr(compat.RunSpec)


def test_with_a_root_it_gets_only_that_modules_classes(module):
    module(NAMES_ITS_CLASS)
    module("class Stat: pass", "models")

    assert class_given(STATS, "reader", "models") == "list[models.Stat]"
    assert class_given(SPEC, "reader", "models").endswith("has no class for run_spec.json")


def test_helms_codec_gets_helms_classes(module):
    module(NAMES_ITS_CLASS)
    module("", "helm/__init__")
    module(NAMES_ITS_CLASS, "helm/common/codec")
    module("class Stat: pass", "helm/scores")

    assert class_given(STATS, "helm.common.codec") == "list[helm.scores.Stat]"
    assert class_given(STATS, "reader", "helm") == "list[helm.scores.Stat]"


def test_a_helm_that_lacks_a_library(module):
    module(NAMES_ITS_CLASS)
    module("", "helm/__init__")
    module("import an_absent_library\nclass Stat: pass", "helm/scores")

    with pytest.raises(compat.CompatError, match="HELM's classes cannot be imported: ModuleNot"):
        load_codec("reader", "helm")


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("", ["reader"], r"reader is no reader\. It needs round_trip"),
        ("", ["reader:parse"], "reader has no function parse"),
        ("1 / 0", ["reader"], "reader cannot be imported: ZeroDivisionError"),
        (NAMES_ITS_CLASS, ["reader", "json"], "json has none of the classes"),
    ],
)
def test_what_is_no_reader(module, source, arguments, message):
    module(source)

    with pytest.raises(compat.CompatError, match=message):
        load_codec(*arguments)


def test_a_refusal_names_the_innermost_cause():
    class Group(Exception):
        exceptions = (KeyError("name"),)

    def refuse(text, file_name):
        raise Group

    assert ask_function(refuse, SPEC) == ("refused", "KeyError: 'name'")


def test_an_object_is_no_answer():
    assert ask_function(lambda text, file_name: object(), SPEC).kind == "crashed"
