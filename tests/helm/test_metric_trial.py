"""Metrics are tried before the requests, and refuse only what no answer could have saved."""

import socket
from dataclasses import replace

import pytest
from helm.benchmark.annotation.annotator import AnnotatorSpec
from helm.benchmark.metrics.common_metric_specs import get_basic_generation_metric_specs
from helm.benchmark.metrics.metric import MetricSpec

from compat.errors import CompatError
from tests.helm import probes
from tests.helm.probes import spec
from tests.helm.quiz import question, quiz

PAIRS = "adapter=helm_example_adapters.minimal_pairs.PairAdapter,args.prefix=So"
JUDGE = AnnotatorSpec("helm.benchmark.annotation.annotator.DummyAnnotator")


def with_metric(name="Scripted", **args):
    own = MetricSpec(f"tests.helm.probes.{name}", args)
    return replace(spec("run", "Suffix", {"word": "7"}), metric_specs=[own])


def test_minimal_pairs_on_a_scenario_that_cannot_score_them(bench):
    with pytest.raises(CompatError, match=r"ClassificationMetric fails on those of .*PairAdapter"):
        bench.run(*bench.specs(f"simple_classification:model=probe/one,{PAIRS}"))

    assert probes.PROMPTS == []


@pytest.mark.parametrize(
    ("run_spec", "message"),
    [
        (lambda: spec("run", "Suffix", num_trials=2), "BasicGenerationMetric fails"),
        (lambda: with_metric("Absent"), "probes.Absent cannot be built"),
        (lambda: with_metric(stpe="data"), "cannot be built: .*'step'"),
        (lambda: with_metric(step="data"), "Scripted fails .*KeyError: 'absent'"),
        (
            lambda: replace(
                spec("run", "Calibrated"), metric_specs=get_basic_generation_metric_specs([])
            ),
            "no metric of the run would score.*BasicReferenceMetric",
        ),
        (
            lambda: quiz(
                "run",
                [
                    question("yes"),
                    replace(question("no"), references=question("no").references[:1]),
                ],
                "Suffix",
            ),
            r"AssertionError at `assert len\(golds\) > 0`",
        ),
    ],
)
def test_a_metric_that_must_fail_does_so_before_the_requests(bench, run_spec, message):
    with pytest.raises(CompatError, match=message):
        bench.run(run_spec())

    assert probes.PROMPTS == []


def test_a_misspelt_score_stops_an_adapter_before_its_own_calls(bench):
    asking = spec("run", "Asking", {"first": "Say first"})

    with pytest.raises(CompatError, match="no score 'f1'"):
        bench.run(replace(asking, metric_specs=get_basic_generation_metric_specs(["f1"])))

    assert probes.PROMPTS == []


@pytest.mark.parametrize("step", ["answer", "annotation", "swallow"])
def test_a_metric_that_needs_the_real_answer_gets_only_that(bench, step):
    bench.run(replace(with_metric(step=step), annotators=[JUDGE]))

    assert bench.stat("run", "number")["mean"] == 7


def test_a_metric_reaches_its_service_only_with_the_real_answer(bench):
    with socket.create_server(("127.0.0.1", 0)) as server:
        bench.run(with_metric(step="connect", port=server.getsockname()[1]))

        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()
