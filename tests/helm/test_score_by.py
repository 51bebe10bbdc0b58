"""``score_by.METRIC=PATH``: a score for each category, in stats.json and in the group's tables."""

import json
from dataclasses import replace

import pytest
from helm.benchmark.metrics.metric import MetricSpec
from hypothesis import example, given, settings
from hypothesis import strategies as st

from compat import CompatError
from tests.helm import probes
from tests.helm.quiz import question, quiz
from tests.helm.test_entry_values import leaves

TEMPLATE = "${1 / 0} <%text"


def scored(spec, path="data.kind", metric="exact_match"):
    cut = MetricSpec("compat.helm.metrics.ScoreBy", {"metric": metric, "path": path})
    return replace(spec, metric_specs=[*spec.metric_specs, cut])


def category_stats(bench, run):
    stats = [stat for stat in bench.read(run, "stats.json") if "[" in stat["name"]["name"]]
    return {(s["name"]["name"], s["name"]["split"]): (s["mean"], s["count"]) for s in stats}


def questions():
    kinds = [("yes", 10), ("no", 10), ("yes", 10), ("yes", 2), ("no", "2"), ("yes", TEMPLATE)]
    return [
        question(reply, data={"kind": kind}, sub_split=str(index // 2))
        for index, (reply, kind) in enumerate(kinds)
    ] + [question("no"), question("no", split="valid", data={"kind": 2})]


def test_each_category_gets_a_stat_and_a_column(bench, warnings):
    spec = quiz("cut", questions(), num_train_trials=2)
    bench.run(scored(spec), replace(spec, name="whole", groups=["second"]))
    bench.summarize()

    assert category_stats(bench, "cut") == {
        ("exact_match[data.kind=10]", "test"): (pytest.approx(2 / 3), 2),
        ("exact_match[data.kind=2]", "test"): (1, 2),
        ('exact_match[data.kind="2"]', "test"): (0, 2),
        (f"exact_match[data.kind={TEMPLATE}]", "test"): (1, 2),
        ("exact_match[data.kind=2]", "valid"): (0, 2),
    }
    assert warnings == ["1 of 8 instances have no data.kind, so no category counts them"]
    assert bench.rows("first") == bench.rows("second")
    _, test, valid = bench.read("groups", "first.json")
    assert [test["title"], valid["title"]] == [
        "exact_match by data.kind",
        "exact_match by data.kind (valid)",
    ]
    assert [
        (h["value"], c["value"]) for h, c in zip(test["header"], *test["rows"], strict=True)
    ] == [
        ("Model", "probe/one"),
        ('"2"', 0),
        (TEMPLATE, 1),
        ("2", 1),
        ("10", pytest.approx(2 / 3)),
    ]


def test_instances_that_share_an_id_keep_their_own_scores(bench):
    splits = {"yes": "test", "no": "valid"}
    instances = [question(k, id="same", split=splits[k], extra_data={"k": k}) for k in splits]

    bench.run(scored(quiz("run", instances), "extra_data.k"))

    assert category_stats(bench, "run") == {
        ("exact_match[extra_data.k=yes]", "test"): (1, 1),
        ("exact_match[extra_data.k=no]", "valid"): (0, 1),
    }


@pytest.mark.parametrize(
    ("data", "advice"),
    [({"kinds": ["a"]}, r"use one of data.kinds\[0\]"), (None, "lift_data=true")],
)
def test_a_path_that_no_instance_has_stops_the_run_before_any_request(bench, data, advice):
    with pytest.raises(CompatError, match=f"score_by names data.kind.*{advice}"):
        bench.run(scored(quiz("run", [question("yes", data=data)])))

    assert probes.PROMPTS == []


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("exact_mach", r"score_by\.exact_mach names no metric.*did you mean exact_match"),
        ("length", r"length is computed over the whole run.*average 2\.5, and the run has 15\.6"),
    ],
)
def test_a_misspelt_or_corpus_metric_is_refused_and_the_answers_are_kept(bench, metric, message):
    spec = quiz("run", [question(reply, data={"kind": "all"}) for reply in ("yes", "no")])
    cubed = replace(spec, metric_specs=[*spec.metric_specs, MetricSpec("tests.helm.probes.Cubed")])

    with pytest.raises(CompatError, match=message):
        bench.run(scored(cubed, metric=metric))

    assert bench.stat("run", "exact_match")["mean"] == 0.5
    assert category_stats(bench, "run") == {}


def test_an_entry_may_cut_several_metrics_by_several_paths(bench):
    entry = "probe:method=generation,model=probe/one"

    (spec,) = bench.specs(f"{entry},score_by.exact_match=big+nested.a[0],score_by.logprob=data.big")
    bench.run(spec)

    assert {name for name, _ in category_stats(bench, spec.name)} == {
        f"exact_match[data.big={2**70}]",
        "exact_match[data.nested.a[0]=1]",
        f"logprob[data.big={2**70}]",
    }


def run_with_categories(bench, categories):
    instances = [question("yes", extra_data={"kind": category}) for category in categories]
    bench.run(scored(quiz("run", instances), "extra_data.kind"))


@settings(max_examples=10)
@given(st.lists(leaves, min_size=1, max_size=20, unique_by=json.dumps))
@example([0, "0", 1.0, "1.0", 1, True, "true", None, "null", '"0"', "[]", [], "", " ", "NaN"])
def test_different_values_are_different_categories(bench, categories):
    run_with_categories(bench, categories)

    assert len(category_stats(bench, "run")) == len(categories)


def headers(bench, categories):
    run_with_categories(bench, categories)
    bench.summarize()
    return [cell["value"] for cell in bench.read("groups", "first.json")[1]["header"][1:]]


def test_headers_keep_their_start_and_the_part_that_differs(bench):
    shared = "Questions about the history of "

    assert headers(bench, [f"{shared}Rome", f"{shared}Ghana", "short"]) == [
        "Question…ry of Ghana",
        "Question…ry of Rome",
        "short",
    ]


pieces = st.sampled_from(["x" * 27, "😀" * 14, "a", "b", " "])


@settings(max_examples=15)
@given(st.lists(st.lists(pieces, max_size=4).map("".join), unique=True, min_size=2, max_size=40))
def test_no_two_headers_look_the_same_on_the_page(bench, categories):
    encoded = [header.encode("utf-16-le") for header in headers(bench, categories)]

    cut = [units if len(units) <= 60 else units[:54] for units in encoded]
    seen = {tuple(units.decode("utf-16-le", "surrogatepass").split()) for units in cut}
    assert len(seen) == len(categories)
