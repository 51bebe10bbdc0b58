"""Any schema file gives tables or a clear refusal."""

import contextlib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.scores.suites import stat, write_run

SCHEMA = """\
metrics: [{name: score, lower_is_better: false, min: 0, max: 1}]
perturbations: [{name: typos}]
metric_groups:
- {name: main, metrics: [{name: '${main_name}', split: test}], aggregation_strategies: [mean]}
run_groups:
- {name: all, subgroups: [quiz], adapter_keys_shown: [model], subgroup_display_mode: by_metric}
- {name: quiz, metric_groups: [main], sub_splits: [easy], environment: {main_name: score}}
"""
TAGS = [
    "bool",
    "int",
    "float",
    "timestamp",
    "binary",
    "null",
    "set",
    "omap",
    "pairs",
    "seq",
    "map",
    "merge",
    "value",
    "str",
]
VALUES = ["x", "''", "[]", "{}", "[[]]", "0x", "-", "9" * 5000, "0x" + "f" * 5000, "2024-13-45"]
VALUES += [
    "1:" * 300 + "1.5",
    "*a",
    "&a [*a]",
    "{[]: 1}",
    "{<<: 1}",
    "=",
    ".nan",
    "all",
    "~",
    '"\\ud83d"',
]

values = st.sampled_from(VALUES)
tagged = st.builds("!!{} {}".format, st.sampled_from(TAGS), values)
words = [token for token in yaml.scan(SCHEMA) if isinstance(token, yaml.ScalarToken)]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    write_run(folder, "run", [stat("score", 1)])
    return folder


def summarized(suite, text):
    (suite / "schema.yaml").write_text(text, "utf-8")
    return compat.summarize(suite, suite / "schema.yaml")


@pytest.mark.parametrize("value", ["!!bool x", "!!timestamp x", "!!int ''", "!!float ''"])
def test_a_value_that_does_not_fit_its_tag_is_refused(suite, value):
    with pytest.raises(compat.CompatError, match=r"schema\.yaml: cannot be read as YAML"):
        summarized(suite, f"{SCHEMA}other: {value}")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(words), tagged | values | st.text(max_size=4))
def test_a_schema_with_any_word_replaced_gives_tables_or_a_refusal(suite, word, other):
    text = SCHEMA[: word.start_mark.index] + other + SCHEMA[word.end_mark.index :]

    with contextlib.suppress(compat.CompatError):
        assert summarized(suite, text).to_latex().count(r"\toprule") <= 4
