"""When two records are of one instance.

An id does not always name one, because some scenarios repeat their ids. An *instance* here is one
trial of one question, perturbed or not. A *question* is all its trials and perturbed copies.
"""

from collections import defaultdict
from marshal import dumps
from typing import Any

from compat.model import (
    BUILT_IN_METHODS,
    DisplayPrediction,
    DisplayRequest,
    PerInstanceStats,
    PerturbationDescription,
    SlimPerInstanceStats,
)
from compat.records.decode import InstanceView, StateView

JoinKey = tuple[str, int | None, PerturbationDescription | None]
# A join key with a number for the perturbation, which is slow to hash. 0 is unperturbed.
ShortKey = tuple[str, int | None, int]
# A split and a sub-split.
Splits = tuple[str | None, str | None]

# Later versions of the format write a value differently if another object refers to it too.
_MARSHAL = 2
# These send one request for each reference, mode and seed of an instance. Language modeling sends
# one for each window of a long text, and a custom adapter may send any.
_NEVER_REPEAT_A_REQUEST = BUILT_IN_METHODS - {"language_modeling"}
_SEVERAL_REQUESTS = {
    "language_modeling",
    "multiple_choice_separate_calibrated",
    "multiple_choice_separate_original",
    "ranking_binary",
}


def join_key(
    item: StateView | PerInstanceStats | SlimPerInstanceStats | DisplayPrediction | DisplayRequest,
) -> JoinKey:
    """The instance id, trial and perturbation, which tie the entries of a run's files together.

    The id is given as text, because HELM turns the id ``7`` into ``"7"`` when it rewrites a file.
    """
    if hasattr(item, "instance"):
        return str(item.instance.id), item.train_trial_index, item.instance.perturbation
    return str(item.instance_id), item.train_trial_index, item.perturbation


def may_repeat_a_request(method: str | None) -> bool:
    """Whether two like requests under one id can be of one instance."""
    return bool(method) and method not in _NEVER_REPEAT_A_REQUEST


class InstanceIndex:
    """Numbers the instances of a run as its request states go by.

    Each trial and perturbation of an instance gets a number of its own.
    """

    def __init__(self, method: str | None) -> None:
        self.method = method
        # False where the files may hide that an id has several instances.
        self.is_complete = True
        self.is_cut_off = False
        # False where the files show only some of an instance's requests.
        self.has_every_request = True
        # By instance number.
        self.keys: list[ShortKey] = []
        self.splits: list[Splits] = []
        self.occurrences: list[int] = []
        # The number of each request's instance.
        self.owners: list[int] = []
        # The number of the latest instance with each key.
        self.latest: dict[ShortKey, int] = {}
        self._perturbations: dict[PerturbationDescription | None, int] = {None: 0}
        self._descriptions: list[PerturbationDescription | None] = [None]
        # By instance number: hashes of what a perturbation never changes, and of the references.
        self._traits: list[tuple[int, int]] = []
        self._numbers: dict[int, int] = {}
        self._repeats: dict[int, int] = {}
        self._known_splits: dict[Splits, Splits] = {}
        self._counts_repeats = not may_repeat_a_request(method)

    @property
    def hides_requests(self) -> bool:
        """Whether the files show only one of the several requests that each instance had."""
        return not self.has_every_request and self.method in _SEVERAL_REQUESTS

    def key(
        self, instance_id: Any, trial: int | None, perturbation: PerturbationDescription | None
    ) -> ShortKey:
        if perturbation is None:
            return str(instance_id), trial, 0
        number = self._perturbations.setdefault(perturbation, len(self._descriptions))
        if number == len(self._descriptions):
            self._descriptions.append(perturbation)
        return str(instance_id), trial, number

    def perturbation(self, number: int) -> PerturbationDescription | None:
        return self._descriptions[self.keys[number][2]]

    def cut_off(self) -> None:
        """Record that the rest of the request states cannot be read."""
        self.is_complete, self.is_cut_off = False, True

    def add(self, state: StateView) -> int:
        """The number of the request's instance: a new one unless it has been seen before."""
        instance = state.instance
        key = self.key(instance.id, state.train_trial_index, instance.perturbation)
        # Only hashes are kept, as the texts of a run need not fit in memory.
        asked, traits = _content(instance)
        identity = hash((key, asked, traits))
        if self._counts_repeats:
            # The same request again means that the scenario has the same question twice.
            request, prompt, seed = state.request, None, None
            if request is not None:
                seed = request.random
                if self.has_every_request and type(request.prompt) is str:
                    prompt = request.prompt
            kind = hash((identity, state.reference_index, state.request_mode, seed, prompt))
            repeats = self._repeats[kind] = self._repeats.get(kind, 0) + 1
            if repeats > 1:
                identity = hash((identity, repeats))
        number = self._numbers.setdefault(identity, len(self.keys))
        if number == len(self.keys):
            earlier = self.latest.get(key)
            self.occurrences.append(0 if earlier is None else self.occurrences[earlier] + 1)
            self.latest[key] = number
            self.keys.append(key)
            self._traits.append(traits)
            splits = instance.split, instance.sub_split
            self.splits.append(self._known_splits.setdefault(splits, splits))
        self.owners.append(number)
        return number

    def questions(self) -> tuple[list[int], list[str]]:
        """For each instance, which of the questions with its id it is of, counting from 0.

        Also the ids that have a perturbed copy which only the order of the file ties to a question.
        """
        found, doubtful = [0] * len(self.keys), []
        shared = {key[:2] for key, number in self.latest.items() if self.occurrences[number]}
        kinds: dict[Any, dict[int, list[int]]] = {key: defaultdict(list) for key in shared}
        for number, key in enumerate(self.keys if shared else ()):
            if key[:2] in shared:
                kinds[key[:2]][key[2]].append(number)
        for (instance_id, _), by_perturbation in kinds.items():
            # These are the originals, unless the run left some out.
            questions = max((by_perturbation[kind] for kind in sorted(by_perturbation)), key=len)
            for copies in by_perturbation.values():
                for number in copies:
                    if len(copies) == len(questions) and self._are_alike(copies, questions, number):
                        found[number] = self.occurrences[number]
                        continue
                    owners = self._possible_originals(number, questions)
                    # HELM writes each copy after its original.
                    owner = max((other for other in owners if other < number), default=owners[0])
                    found[number] = self.occurrences[owner]
                    if len(owners) > 1:
                        doubtful.append(instance_id)
        return found, sorted(set(doubtful))

    def _are_alike(self, copies: list[int], questions: list[int], number: int) -> bool:
        """Whether the nth copy, which has this number, may be of the nth question."""
        question = questions[self.occurrences[number]]
        return copies is questions or self._traits[question][0] == self._traits[number][0]

    def _possible_originals(self, number: int, questions: list[int]) -> list[int]:
        for part in range(2):
            own = self._traits[number][part]
            alike = [question for question in questions if self._traits[question][part] == own]
            questions = alike or questions
        return questions

    def rows_by_question(self) -> list[list[int]]:
        """The numbers of each question's original and perturbed copies, for each trial."""
        rows = defaultdict(list)
        for number, question in enumerate(self.questions()[0]):
            rows[self.keys[number][:2], question].append(number)
        return list(rows.values())


def _content(instance: InstanceView) -> tuple[Any, tuple[int, int]]:
    """Stand-ins for the input, for what a perturbation never changes, and for the references."""
    asked = instance.input
    content: Any = asked.text
    # Text is quick to hash as it is. NaN is not, since each one hashes differently.
    if (
        type(content) is not str
        or asked.messages
        or asked.multimedia_content
        or asked.unknown_fields
    ):
        media = asked.multimedia_content.media_objects if asked.multimedia_content else ()
        places = [(medium.text, medium.location) for medium in media]
        content = dumps([content, asked.messages, asked.unknown_fields or None, places], _MARSHAL)
    kept: Any = instance.split, instance.sub_split
    if instance.data or instance.extra_data or instance.sub_split != instance.sub_split:
        kept = dumps([kept, instance.data, instance.extra_data], _MARSHAL)
    references = [(reference.output.text, reference.tags) for reference in instance.references]
    return content, (hash(kept), hash(dumps(references, _MARSHAL)))
