"""A scenario, a model and adapters that let tests see what HELM did."""

import socket
from dataclasses import dataclass, replace
from typing import Literal

from helm.benchmark.adaptation.adapter_spec import AdapterSpec
from helm.benchmark.adaptation.adapters.adapter import Adapter
from helm.benchmark.adaptation.adapters.generation_adapter import GenerationAdapter
from helm.benchmark.adaptation.adapters.multiple_choice_calibrated_adapter import (
    MultipleChoiceCalibratedAdapter,
)
from helm.benchmark.adaptation.adapters.multiple_choice_joint_adapter import (
    MultipleChoiceJointAdapter,
)
from helm.benchmark.annotation.annotator import Annotator
from helm.benchmark.augmentations.perturbation import TextPerturbation
from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
from helm.benchmark.config_registry import register_builtin_configs_from_helm_package
from helm.benchmark.metrics.common_metric_specs import get_basic_metric_specs
from helm.benchmark.metrics.metric import Metric
from helm.benchmark.metrics.metric_name import MetricName
from helm.benchmark.metrics.statistic import Stat
from helm.benchmark.model_deployment_registry import (
    ClientSpec,
    ModelDeployment,
    register_model_deployment,
)
from helm.benchmark.model_metadata_registry import NO_NEWLINES_TAG, get_model_metadata
from helm.benchmark.run_spec import RunSpec, run_spec_function
from helm.benchmark.scenarios.scenario import (
    Input,
    Instance,
    Output,
    Reference,
    Scenario,
    ScenarioSpec,
)
from helm.clients.client import CachingClient
from helm.common.request import ErrorFlags, GeneratedOutput, RequestResult, Token
from helm.tokenizers.simple_tokenizer import SimpleTokenizer

from compat.helm import call_model

DATA = {"nested": {"a": [1, {"b": 2.0}]}, "big": 2**70, "a.b": "é", "empty": []}
LOADS = []
PROMPTS = []


def register():
    register_builtin_configs_from_helm_package()
    for name in ("probe/one", "probe/two", "probe/flat"):
        client = ClientSpec(f"{__name__}.LastWordClient")
        register_model_deployment(
            ModelDeployment(name, client, None, "simple/tokenizer1", max_sequence_length=2048)
        )
    register_model_deployment(
        ModelDeployment("probe/blind", client, None, "no/tokenizer", max_sequence_length=9)
    )
    get_model_metadata("probe/flat").tags.append(NO_NEWLINES_TAG)
    run_spec_function("probe_own_adapter")(lambda adapter: spec(f"own:adapter={adapter}"))
    run_spec_function("probe")(lambda method, **args: spec("probe", method, args or None))


def spec(name, method="generation", args=None, *, group="first", scenario=None, **fields):
    """A run spec. A capitalized ``method`` is a class of this module."""
    method = f"{__name__}.{method}" if method[:1].isupper() else method
    defaults = {"model": "probe/one", "num_outputs": 1, "output_prefix": "", "input_prefix": ""}
    fields = defaults | fields
    return RunSpec(
        name=name,
        scenario_spec=ScenarioSpec(f"{__name__}.ProbeScenario", scenario or {}),
        adapter_spec=AdapterSpec(
            method, args=args, model_deployment=fields["model"], max_train_instances=0, **fields
        ),
        metric_specs=get_basic_metric_specs(["exact_match"]),
        groups=[group],
    )


class ProbeScenario(Scenario):
    name = "probe"
    description = "One question"
    tags = ()

    def __init__(self, kind="data"):
        super().__init__()
        self.kind = kind

    def get_instances(self, output_path):
        LOADS.append(self.kind)
        references = [Reference(Output("zzz"), []), Reference(Output("yes"), ["correct"])]
        instance = Instance(Input("Say yes"), references, "test", id="q", data=DATA)
        if self.kind == "spoiled":
            instance.data["late"] = {1}
        changes = {
            "bare": {"data": None},
            "both": {"extra_data": {"flag": True}},
            "accented": {"perturbation": Accent("fr").description},
        }
        return [replace(instance, **changes[self.kind]) if self.kind in changes else instance]


class Accent(TextPerturbation):
    """Like HELM's own ``translate``, it is missing from the codec's table."""

    name = "accent"

    @dataclass(frozen=True)
    class Description(PerturbationDescription):
        language_code: str = "en"

    def __init__(self, language_code):
        self.language_code = language_code

    @property
    def description(self):
        return self.Description(self.name, robustness=True, language_code=self.language_code)

    def perturb(self, text, rng):
        return text if self.language_code == "fr" else "Say nein"


class LastWordClient(CachingClient):
    """Replies with the prompt's last word, and finds the letter z unlikely."""

    def make_request(self, request):
        if request.prompt.startswith("fail"):
            flags = ErrorFlags(is_retriable=False, is_fatal=request.prompt == "fail hard")
            return RequestResult(False, [], [], False, error="refused", error_flags=flags)

        def answer():
            prompt = request.messages[-1]["content"] if request.messages else request.prompt
            PROMPTS.append(prompt)
            return {"text": prompt if request.echo_prompt else prompt.split()[-1]}

        key = self.make_cache_key({"prompt": request.prompt, "echo": request.echo_prompt}, request)
        response, cached = self.cache.get(key, answer)
        tokens = [Token(letter, -9.0 if letter == "z" else -1.0) for letter in response["text"]]
        return RequestResult(True, [], [GeneratedOutput(response["text"], -1.0, tokens)], cached, 0)


class Suffix(GenerationAdapter):
    def generate_requests(self, *arguments):
        (state,) = super().generate_requests(*arguments)
        word = (self.adapter_spec.args or {}).get("word", "yes")
        return [replace(state, request=replace(state.request, prompt=f"Say {word}"))]


class Letter(MultipleChoiceJointAdapter):
    """Declares its args, and ends the prompt with the letter that the model will repeat."""

    @dataclass
    class Args:
        letter: Literal["A", "B"] = "A"
        budget: int = 0

    def __init__(self, adapter_spec, tokenizer_service):
        super().__init__(adapter_spec, tokenizer_service)
        self.ending = f" {self.args.letter}"

    def generate_requests(self, *arguments):
        (state,) = super().generate_requests(*arguments)
        prompt = state.request.prompt + self.ending
        return [replace(state, request=replace(state.request, prompt=prompt))]


class Versioned(Suffix):
    @dataclass
    class Args:
        share: float = 0.0
        count_or_share: float | int = 0
        version: str = ""
        limits: dict[str, int | None] | None = None
        word: object = "yes"


class Silent(Adapter):
    """Asks for replies, but says so neither by what it extends nor by ``behaves_like``."""

    def adapt(self, instances, parallelism):
        return GenerationAdapter(self.adapter_spec, self.window_service.service).adapt(instances, 1)


class Calibrated(MultipleChoiceCalibratedAdapter):
    pass


class Talkative(Calibrated):
    def construct_request_state(self, *arguments, **options):
        state = super().construct_request_state(*arguments, **options)
        request = replace(state.request, max_tokens=self.adapter_spec.max_tokens)
        return replace(state, request=request)


class Redeclared(Calibrated):
    behaves_like = "multiple_choice_separate_original"


class InheritsDeclaration(Redeclared):
    pass


class Undeclared(Adapter):
    """Extends no built-in adapter and declares none, yet sends one request for each reference."""

    def __init__(self, adapter_spec, tokenizer_service):
        self.inner = MultipleChoiceCalibratedAdapter(adapter_spec, tokenizer_service)

    def adapt(self, instances, parallelism):
        return self.inner.adapt(instances, parallelism)


class Asking(GenerationAdapter):
    """Asks ``args["first"]``, then answers the instance's request itself."""

    def generate_requests(self, *arguments):
        (state,) = super().generate_requests(*arguments)
        first = call_model(self, replace(state.request, prompt=self.adapter_spec.args["first"]))
        annotations = {"first": {"reply": first.completions[0].text}}
        return [replace(state, result=call_model(self, state.request), annotations=annotations)]


class Replaying(GenerationAdapter):
    """Answers "kept" itself, after asking the model ``args["votes"]`` times."""

    def generate_requests(self, *arguments):
        (state,) = super().generate_requests(*arguments)
        for number in range(self.adapter_spec.args["votes"]):
            call_model(self, replace(state.request, random=str(number)))
        result = RequestResult(True, [], [GeneratedOutput("kept", 0, [])], cached=False)
        return [replace(state, result=result)]


class TwoTurns(GenerationAdapter):
    """A chat whose last request does not repeat the instance's input."""

    def generate_requests(self, instance, *arguments):
        (state,) = super().generate_requests(instance, *arguments)

        def chat(text):
            return replace(state.request, prompt="", messages=[{"role": "user", "content": text}])

        call_model(self, chat(instance.input.text))
        return [replace(state, request=chat("Sure? Say yes"))]


class Chatting(GenerationAdapter):
    """Asks in ``adapt``, where a call does not say which instance it is for unless it is told."""

    def adapt(self, instances, parallelism):
        states = super().adapt(instances, parallelism)
        messages = [{"role": "user", "content": "Hello"}]
        call_model(self, replace(states[0].request, prompt="", messages=messages))
        messages.append({"role": "user", "content": "Too late"})
        for prompt, instance in (("By object", instances[0]), ("By id", "q"), ("By none", "x")):
            call_model(self, replace(states[0].request, prompt=prompt), instance=instance)
        return states


class Judge(Annotator):
    name = "judge"

    def annotate(self, request_state):
        request = replace(request_state.request, model_deployment="probe/blind", prompt="Rate 7")
        return {"verdict": call_model(self, request).completions[0].text}


class Copying(GenerationAdapter):
    def adapt(self, instances, parallelism):
        copy = replace(instances[0], **self.adapter_spec.args)
        return super().adapt([*instances, copy], parallelism)


class Abstract(Adapter):
    pass


class NeedsMore(GenerationAdapter):
    def __init__(self, adapter_spec, tokenizer_service, budget):
        super().__init__(adapter_spec, tokenizer_service)


class Misdeclared(GenerationAdapter):
    behaves_like = "generate"


class Length(Metric):
    """The number of characters in the answer."""

    def evaluate_generation(self, adapter_spec, state, metric_service, eval_cache_path):
        return [Stat(MetricName("length")).add(len(state.result.completions[0].text))]


class Unready(Length):
    def __init__(self):
        raise ValueError("no word list")


class Cubed(Length):
    """Like a corpus metric, it gives the run a score that is no mean of the instances' scores."""

    def evaluate(self, *arguments):
        result = super().evaluate(*arguments)
        stats = [Stat(stat.name).add(stat.mean**3) for stat in result.aggregated_stats]
        return replace(result, aggregated_stats=stats)


class RemoteTokenizer(SimpleTokenizer):
    def __init__(self, port):
        self.port = port

    def tokenize(self, request):
        socket.create_connection(("127.0.0.1", self.port)).close()
        return super().tokenize(request)
