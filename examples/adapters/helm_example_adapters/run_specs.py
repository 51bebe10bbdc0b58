"""The package's entry point: importing it registers the run entries and the toy model."""

from helm.benchmark.adaptation.adapter_spec import AdapterSpec
from helm.benchmark.annotation.annotator import AnnotatorSpec
from helm.benchmark.metrics.common_metric_specs import (
    get_basic_generation_metric_specs,
    get_basic_reference_metric_specs,
)
from helm.benchmark.metrics.metric import MetricSpec
from helm.benchmark.run_spec import RunSpec, run_spec_function
from helm.benchmark.scenarios.scenario import ScenarioSpec

from helm_example_adapters import toy_model

toy_model.register()


def _adapter_spec(method: str, args: dict | None = None) -> AdapterSpec:
    return AdapterSpec(
        method=f"{__package__}.{method}",
        args=args,
        input_prefix="",
        output_prefix="Answer: ",
        max_train_instances=0,
        num_outputs=1,
        max_tokens=20,
        temperature=0,
    )


@run_spec_function("record_questions")
def record_questions(budget: int = 200) -> RunSpec:
    return RunSpec(
        # The name is the run's folder, so it holds whatever differs in args.
        name=f"record_questions:budget={budget}",
        scenario_spec=ScenarioSpec(f"{__package__}.record_questions.RecordScenario"),
        adapter_spec=_adapter_spec("record_questions.RecordAdapter", {"budget": budget}),
        metric_specs=get_basic_generation_metric_specs(["exact_match"]),
        groups=["record_questions"],
    )


@run_spec_function("two_turns")
def two_turns(judge: str = toy_model.NAME) -> RunSpec:
    return RunSpec(
        name="two_turns" if judge == toy_model.NAME else f"two_turns:judge={judge}",
        scenario_spec=ScenarioSpec(f"{__package__}.two_turns.ConversationScenario"),
        adapter_spec=_adapter_spec("two_turns.MultiTurnAdapter"),
        annotators=[AnnotatorSpec(f"{__package__}.two_turns.Judge", {"deployment": judge})],
        metric_specs=[MetricSpec(f"{__package__}.two_turns.RatingMetric")],
        groups=["two_turns"],
    )


@run_spec_function("minimal_pairs")
def minimal_pairs() -> RunSpec:
    return RunSpec(
        name="minimal_pairs",
        scenario_spec=ScenarioSpec(f"{__package__}.minimal_pairs.PairScenario"),
        adapter_spec=_adapter_spec("minimal_pairs.PairAdapter", {"prefix": "Sentence:"}),
        metric_specs=get_basic_reference_metric_specs(),
        groups=["minimal_pairs"],
    )


@run_spec_function("examiner")
def examiner(questions: int = 3, examiner: str = toy_model.NAME) -> RunSpec:
    args = {"examiner": examiner, "questions": questions}
    return RunSpec(
        name=f"examiner:examiner={examiner},questions={questions}",
        scenario_spec=ScenarioSpec(f"{__package__}.examiner.TopicScenario"),
        adapter_spec=_adapter_spec("examiner.ExaminerAdapter", args),
        metric_specs=get_basic_generation_metric_specs(["exact_match"]),
        groups=["examiner"],
    )
