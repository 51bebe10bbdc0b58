"""A class name as ``method``, and the built-in method that it behaves like."""

import pytest
from helm.benchmark import run_spec_factory
from helm.benchmark.adaptation import adapter_spec
from helm.common.object_spec import parse_object_spec

from compat import CompatError
from tests.helm import probes
from tests.helm.probes import spec

# The extension does not know the class of the method that medhelm adds.
BUILT_IN_METHODS = sorted(
    value
    for name, value in vars(adapter_spec).items()
    if name.startswith("ADAPT_") and type(value) is str and value != "health_admin_bench"
)


@pytest.mark.parametrize(
    ("method", "advice"),
    [
        ("generaton", "not a built-in method.*did you mean generation"),
        ("", "not a built-in method.*package.module.Class"),
        ("no_such_package.Adapter", "cannot import.*PYTHONPATH"),
        (".relative.Adapter", "not a class name"),
        ("Sufix", "has no class Sufix; did you mean Suffix"),
        ("ProbeScenario", "not an adapter; make it extend"),
        ("tests.helm.probes.spec", "not an adapter"),
        ("Abstract", "abstract; define adapt"),
        ("NeedsMore", "must take .*'budget'.*adapter_spec.args"),
        ("Misdeclared", "behaves_like: 'generate' is not a built-in.*did you mean generation"),
    ],
)
def test_a_bad_method_stops_every_run_before_a_scenario_loads(bench, method, advice):
    with pytest.raises(CompatError, match=advice):
        bench.run(spec("good"), spec("bad", method))

    assert probes.LOADS == []


@pytest.mark.parametrize(
    ("method", "recorded"),
    [
        ("generation", None),
        ("Suffix", "generation"),
        ("Calibrated", "multiple_choice_separate_calibrated"),
        ("Redeclared", "multiple_choice_separate_original"),
        ("InheritsDeclaration", "multiple_choice_separate_original"),
        ("Undeclared", None),
    ],
)
def test_the_run_records_what_the_adapter_behaves_like(bench, method, recorded):
    run_spec = spec("run", method)

    bench.run(run_spec)

    for file in ("run_spec.json", "scenario_state.json"):
        written = bench.read("run", file)["adapter_spec"]
        assert written["method"] == run_spec.adapter_spec.method
        assert written.get("behaves_like") == recorded


@pytest.mark.parametrize("method", BUILT_IN_METHODS)
def test_each_built_in_class_behaves_like_its_own_method(bench, method):
    from helm.benchmark.adaptation.adapters.adapter_factory import AdapterFactory

    cls = type(AdapterFactory.get_adapter(spec("run", method).adapter_spec, None))

    by_name = expand(f"probe:method={cls.__module__}.{cls.__name__},model=probe/one")
    assert by_name.adapter_spec.behaves_like == method


@pytest.mark.parametrize("method", ["Calibrated", "Undeclared"])
def test_scores_and_display_equal_those_of_the_built_in(bench, method):
    bench.run(spec("built_in", "multiple_choice_separate_calibrated"), spec("custom", method))
    bench.summarize()

    assert len(bench.read("custom", "scenario_state.json")["request_states"]) == 4
    assert len(bench.read("custom", "display_requests.json")) == 1
    for file in ("stats.json", "display_predictions.json", "display_requests.json"):
        assert bench.read("custom", file) == bench.read("built_in", file)


def expand(entry):
    (run_spec,) = run_spec_factory.construct_run_specs(parse_object_spec(entry))
    return run_spec


@pytest.mark.parametrize(
    ("expanders", "field"),
    [
        ("model=probe/one,follow_format_instructions=all", "global_prefix"),
        ("model=probe/one,output_format_instructions=natural_qa", "instructions"),
        ("model=probe/flat,model_deployment=probe/flat", "stop_sequences"),
    ],
)
def test_expanders_treat_a_custom_adapter_as_its_built_in(bench, expanders, field):
    built_in = expand(f"probe:method=generation,{expanders}")
    custom = expand(f"probe:method=Suffix,word=no,{expanders}")

    assert getattr(custom.adapter_spec, field)
    assert getattr(custom.adapter_spec, field) == getattr(built_in.adapter_spec, field)
    assert custom.name == built_in.name
    assert custom.adapter_spec.method == "tests.helm.probes.Suffix"
    assert custom.adapter_spec.args == {"word": "no"}


def test_an_expander_still_refuses_what_it_refuses_for_the_built_in(bench):
    with pytest.raises(Exception, match="only supports the generation"):
        expand("probe:method=Calibrated,model=probe/one,follow_format_instructions=all")


def test_a_run_entry_that_becomes_nan_is_refused(bench):
    with pytest.raises(CompatError, match="word is nan"):
        expand("probe:method=Suffix,word=nan,model=probe/one")
