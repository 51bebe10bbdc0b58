"""The adapter and the scenario that the stored runs name."""

from dataclasses import dataclass, replace

from helm.benchmark.adaptation.adapters.generation_adapter import GenerationAdapter
from helm.benchmark.run_spec import run_spec_function
from helm.benchmark.scenarios.scenario import (
    Input,
    Instance,
    Output,
    Reference,
    Scenario,
    ScenarioSpec,
)

from compat.helm import call_model


class Rethink(GenerationAdapter):
    @dataclass
    class Args:
        lead: str
        tail: str = ""

    def generate_requests(self, instance, trial, examples):
        (state,) = super().generate_requests(instance, trial, examples)
        first = call_model(self, state.request).completions[0].text
        prompt = f"{self.args.lead} {first}{self.args.tail}"
        return [replace(state, request=replace(state.request, prompt=prompt))]


@dataclass(frozen=True)
class PageInput(Input):
    pages: tuple[int, int] = (0, 0)


class Pages(Scenario):
    name = "pages"
    description = "One question with a subclass of Input"
    tags = ()

    def get_instances(self, output_path):
        references = [Reference(Output("yes"), ["correct"])]
        return [Instance(PageInput("Say yes", pages=(3, 4)), references, "test", data={"n": 1})]


@run_spec_function("stored_pages")
def pages():
    from compat.helm.scenarios import from_file

    like = from_file("tickets.csv", "question", "answer")
    return replace(like, name="pages", scenario_spec=ScenarioSpec(f"{__name__}.Pages"))
