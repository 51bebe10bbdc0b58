"""The model, tokenizer, metric, annotator and perturbation that stand in for HELM's remote ones."""

import re
from typing import Any

from helm.common import tokenization_request as tokenization

from scripts.legacy.release import benchmark, build, media, metric, perturbation, request, since


def tokenize(service: Any, asked: Any) -> Any:
    words = re.findall(r"\s*\S+|\s+", asked.text)
    tokens = [tokenization.TokenizationToken(word) for word in words]
    return tokenization.TokenizationRequestResult(
        success=True, cached=False, text=asked.text, tokens=tokens
    )


def decode(service: Any, asked: Any) -> Any:
    return tokenization.DecodeRequestResult(success=True, cached=False, text="".join(asked.tokens))


def completion(asked: Any) -> Any:
    answer = "A" if "\nB. " in asked.prompt else "Yes"
    text = asked.prompt if asked.echo_prompt else answer
    tokens = [
        build(request.Token, text=word, logprob=-0.25, top_logprobs={word: -0.25, " Maybe": -2})
        for word in re.findall(r"\s*\S+|\s+", text)
    ]
    extras: dict[str, Any] = {}
    if getattr(asked, "image_generation_parameters", None):
        extras["multimodal_content"] = media("A sketch.")
    if since("0.5.6") and asked.messages:
        extras["thinking"] = request.Thinking(text="The board shows berth 4 as empty.")
    if asked.random:
        extras["finish_reason"] = {"reason": "length", "length": asked.max_tokens}
    cls = request.GeneratedOutput if since("0.5.0") else request.Sequence
    return cls(text=text, logprob=-0.25 * len(tokens), tokens=tokens, **extras)


def make_request(client: Any, asked: Any) -> Any:
    result = {"success": True, "cached": False, "embedding": [], "completions": [completion(asked)]}
    result |= {"request_time": 0.5, "request_datetime": 1_700_000_000}
    if "secret" in asked.prompt and since("0.2.3"):
        flags = request.ErrorFlags(is_retriable=False, is_fatal=False)
        result |= {"success": False, "completions": [], "error": "Refused", "error_flags": flags}
    elif asked.random:
        result |= {"embedding": [0.5, -1.25], "batch_size": 2, "batch_request_time": 0.75}
    return request.RequestResult(**result)


class ExactMatch(metric.Metric):
    """One stat, where HELM's own metrics would write dozens for each instance."""

    def evaluate_generation(self, adapter_spec: Any, state: Any, *services: Any) -> list[Any]:
        answer = state.result.completions[0].text
        return self.score((state.output_mapping or {}).get(answer, answer), state.instance)

    def evaluate_references(self, adapter_spec: Any, states: Any, *services: Any) -> list[Any]:
        best = max(states, key=lambda state: state.result.completions[0].logprob)
        output = best.instance.references[best.reference_index].output
        index = metric.Stat(metric.MetricName("predicted_index")).add(best.reference_index)
        return [*self.score(getattr(output, "text", output), best.instance), index]

    def score(self, answer: str, instance: Any) -> list[Any]:
        outputs = [reference.output for reference in instance.references if reference.is_correct]
        is_right = answer in [getattr(output, "text", output) for output in outputs]
        return [metric.Stat(metric.MetricName("exact_match")).add(int(is_right))]


class Described(getattr(perturbation, "TextPerturbation", perturbation.Perturbation)):
    """Attaches the description of a perturbation that cannot run without outside data."""

    def __init__(self, like: str, **fields: Any) -> None:
        module, _, name = like.partition(".")
        self.like = getattr(benchmark(f"augmentations.{module}"), name)
        self.name = self.like.name
        self.fields = fields

    @property
    def description(self) -> Any:
        cls = getattr(self.like, "Description", perturbation.PerturbationDescription)
        return cls(name=self.name, **self.fields)

    def perturb(self, text: str, rng: Any) -> str:
        return text


if since("0.5.0"):

    class Judge(benchmark("annotation.annotator").Annotator):
        name = "judge"

        def annotate(self, state: Any) -> Any:
            return {"score": 2, "of": 5, "sure": True, "notes": ["terse", None]}
