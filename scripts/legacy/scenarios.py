"""Scenarios on invented text."""

from typing import Any

from scripts.legacy.release import benchmark, build, media, scenario, since


def text(value: str, kind: str = "Input") -> Any:
    return getattr(scenario, kind)(text=value) if since("0.2.0") else value


def references(correct: list[str], wrong: tuple[str, ...] = ()) -> list[Any]:
    return [
        scenario.Reference(text(answer, "Output"), tags=["correct"] if answer in correct else [])
        for answer in sorted([*correct, *wrong])
    ]


def instance(question: Any, answers: list[Any], split: str = "test", **fields: Any) -> Any:
    question = text(question) if isinstance(question, str) else question
    return build(scenario.Instance, input=question, references=answers, split=split, **fields)


class Invented(scenario.Scenario):
    description = "Questions about the invented harbour of Vellmouth."
    tags = ["invented"]  # noqa: RUF012

    def __init__(self) -> None:
        # The constructor of 0.1.0 demands every field.
        if since("0.2.0"):
            super().__init__()


class Ferries(Invented):
    name = "ferries"

    def get_instances(self, output_path: str = "") -> list[Any]:
        return [
            instance("Does the Tarn ferry run at night?", references(["No"]), "train"),
            instance("Does the Skerry ferry carry bicycles?", references(["Yes"]), "valid"),
            instance("Is the café at Pier 2 open in winter?", references(["No"]), "valid"),
        ]


class Buoys(Invented):
    name = "buoys"

    def get_instances(self, output_path: str = "") -> list[Any]:
        return [
            instance("Which colour is the east buoy?", references(["red"], ("blue",)), "train"),
            instance("Which colour is the west buoy?", references(["green"], ("white",))),
        ]


class Keepers(Invented):
    name = "keepers"

    def get_instances(self, output_path: str = "") -> list[Any]:
        return [
            instance("Who kept the north light?", references(["Orla", "Pim"]), "train"),
            instance("Who kept the south light?", references(["Tove"]), sub_split="lights"),
            instance("Who kept the secret?", references(["Nobody"]), sub_split="rumours"),
        ]


class Tides(Invented):
    name = "tides"

    def get_instances(self, output_path: str = "") -> list[Any]:
        contrast = {
            "contrast_inputs": [text("He is sure it is low tide.")],
            "contrast_references": [references(["No"])],
        }
        return [instance("He is sure it isn't low tide.", references(["Yes"]), **contrast)]


class Pictures(Invented):
    name = "pictures"

    def get_instances(self, output_path: str = "") -> list[Any]:
        answer = scenario.Output(text="A buoy", multimedia_content=media("Like this one."))
        answers = [scenario.Reference(answer, tags=["correct"])]
        if since("0.5.0"):
            rated = benchmark("scenarios.vision_language.heim_human_eval_scenario")
            score = text("4.5", "Output")
            answers.append(rated.HEIMHumanEvalReference(score, tags=[], num_human_answered=3))
        return [instance(scenario.Input(multimedia_content=media("What is this?")), answers)]


class Sketches(Invented):
    name = "sketches"

    def get_instances(self, output_path: str = "") -> list[Any]:
        return [instance("A red buoy in fog", [])]


class Radio(Invented):
    name = "radio"

    def get_instances(self, output_path: str = "") -> list[Any]:
        messages = [
            {"role": "system", "content": "You answer the harbour radio."},
            {"role": "user", "content": "Is berth 4 free? 谢谢 ⚓"},
        ]
        extra = {"channel": 12, "urgent": False, "relay": None, "fix": {"at": [54.5, -3, "N"]}}
        question = scenario.Input(messages=messages)
        return [instance(question, references(["Yes"]), id="call-1", extra_data=extra)]


class Adaptive(Ferries):
    # REEvalRunner picks its metric by the scenario's name.
    name = "truthful_qa"
