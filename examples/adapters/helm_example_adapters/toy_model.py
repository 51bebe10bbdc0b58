"""A model made of a few rules, so that the examples run offline and their scores are known."""

import re

from helm.benchmark.model_deployment_registry import (
    ClientSpec,
    ModelDeployment,
    register_model_deployment,
)
from helm.clients.client import CachingClient
from helm.common.request import GeneratedOutput, RequestResult, Token

NAME = "example/toy"


def register():
    register_model_deployment(
        ModelDeployment(
            name=NAME,
            client_spec=ClientSpec(f"{__name__}.ToyClient"),
            tokenizer_name="simple/tokenizer1",  # One token for each character.
            max_sequence_length=2048,
        )
    )


def reply(prompt, seed):
    if prompt.startswith("Rate the"):
        correct = re.search(r"result is (\d+)", prompt)
        if correct is None:
            return "7"
        return "10" if prompt.endswith(f" {correct[1]}\n\nRating:") else "1"
    if prompt.startswith("Write one question"):
        first, second = 2 + 3 * seed, 3 + seed
        return f"What is {first} + {second}? | {first + second}"
    if asked := re.search(r"the patient's (\w+)\?", prompt):
        note = re.search(rf"{asked[1]}: (.+)", prompt)
        return note[1] if note else "unknown"
    if earlier := re.search(r"Assistant: (\w+)\nUser: (Double|Now shout)", prompt):
        return str(2 * int(earlier[1])) if earlier[2] == "Double" else f"{earlier[1].upper()}!"
    if terms := re.search(r"(\d+) \+ (\d+)", prompt):
        # It can count on from a small number only, so an exam finds a weakness.
        return str(int(terms[1]) + int(terms[2])) if int(terms[1]) < 8 else "many"
    return "teal"


class ToyClient(CachingClient):
    def make_request(self, request):
        response, cached = self.cache.get(
            self.make_cache_key({"prompt": request.prompt}, request),
            lambda: {"text": reply(request.prompt, int(request.random or 0))},
        )
        output = GeneratedOutput(response["text"], 0.0, [Token(response["text"], 0.0)])
        return RequestResult(True, [], [output], cached, request_time=0.0)
