"""MedAlign style: cut the record in ``data`` to a token budget, and keep the question whole."""

from dataclasses import replace

from helm.benchmark.adaptation.adapters.generation_adapter import GenerationAdapter
from helm.benchmark.scenarios.scenario import (
    CORRECT_TAG,
    TEST_SPLIT,
    Input,
    Instance,
    Output,
    Reference,
    Scenario,
)

VISITS = [
    {"day": 1, "note": "allergy: walnuts"},
    {"day": 9, "note": "complaint: sore left knee"},
    {"day": 30, "note": "treatment: rest and ice"},
    {"day": 44, "note": "pulse: 64"},
]


class RecordScenario(Scenario):
    name = "record_questions"
    description = "Questions about an invented patient record"
    tags = ("question_answering",)

    def get_instances(self, output_path):
        return [
            Instance(
                Input(f"What is the patient's {subject}?"),
                [Reference(Output(answer), [CORRECT_TAG])],
                split=TEST_SPLIT,
                data={"record": {"patient": "P-17", "visits": VISITS}},
            )
            for subject, answer in [("allergy", "walnuts"), ("pulse", "64")]
        ]


class RecordAdapter(GenerationAdapter):
    """``args["budget"]`` is the number of tokens for the record. Its newest part is kept."""

    def generate_requests(self, eval_instance, train_trial_index, training_instances):
        spec, window = self.adapter_spec, self.window_service
        visits = eval_instance.data["record"]["visits"]
        tokens = window.encode("".join(f"Day {v['day']}, {v['note']}\n" for v in visits)).tokens
        question = f"Question: {eval_instance.input.text}\n{spec.output_prefix.strip()}"
        room = window.max_request_length - spec.max_tokens - window.get_num_tokens(question)
        cut = max(0, len(tokens) - min(spec.args["budget"], room))

        (state,) = super().generate_requests(eval_instance, train_trial_index, [])
        request = replace(state.request, prompt=window.decode(tokens[cut:]) + question)
        return [replace(state, request=request, prompt_truncated=cut > 0)]
