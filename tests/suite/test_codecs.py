"""The forms that a Python reader may take."""

import pytest

import compat

SPEC, STATS = "args/object", "text/stats-every-field"
NAMES_ITS_CLASS = "def from_json(text, cls): raise ValueError(repr(cls))\nto_json = str\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module into the current folder."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="reader"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.py").write_text(text)

    return write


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
def test_each_form(module, name, source):
    module(source)

    assert faults(name, only=[SPEC, STATS, "text/encryption-data"]) == []


def test_from_json_gets_the_modules_own_classes_and_else_ours(module):
    module(f"{NAMES_ITS_CLASS}class Stat: pass")

    assert faults("reader") == [
        f"refused: ValueError: {compat.RunSpec!r}",
        "refused: ValueError: list[reader.Stat]",
    ]


def test_with_a_root_it_gets_only_that_modules_classes(module):
    module(NAMES_ITS_CLASS)
    module("class Stat: pass", "models")

    assert faults("reader", "models") == [
        "refused: LookupError: the reader has no class for run_spec.json",
        "refused: ValueError: list[models.Stat]",
    ]


def test_helms_codec_gets_helms_classes(module):
    module(NAMES_ITS_CLASS)
    module("", "helm/__init__")
    module(NAMES_ITS_CLASS, "helm/common/codec")
    module("class Stat: pass", "helm/scores")

    for reader in ["helm.common.codec"], ["reader", "helm"]:
        assert faults(*reader, only=STATS) == ["refused: ValueError: list[helm.scores.Stat]"]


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
def test_what_is_no_reader(module, source, arguments, message):
    module(source)

    with pytest.raises(compat.CompatError, match=message):
        faults(*arguments)


def test_a_refusal_names_the_innermost_cause(module):
    group = "class Group(Exception): exceptions = [KeyError('name')]"
    module(f"{group}\ndef round_trip(text, file_name): raise Group")

    assert faults("reader", only=SPEC) == ["refused: KeyError: 'name'"]


def test_an_object_is_no_answer(module):
    module("def round_trip(text, file_name): return object()")

    assert faults("reader", only=SPEC)[0].startswith("crashed: ")
