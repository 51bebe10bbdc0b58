"""The optional step that copies metadata from references and tags into ``Instance.data``.

A layout says where a scenario keeps its metadata.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import getitem
from typing import Any

from msgspec import Struct

from compat import model
from compat.errors import CompatError, in_file, mismatch
from compat.paths import Keys
from compat.settings import read_versioned, validated
from compat.steps.engine import Add, Edit, Json, Note, Step
from compat.storage.scratch import Scratch
from compat.values import check_data, identical

References = list[dict[str, Any]]

_PLACE = re.compile(r"references\[(-?\d{1,9})\]\.(?:output\.text|tags\[(-?\d{1,9})\])")
_USER_LAYOUT = "a layout is a table named by a class in quotes, with `data` and maybe `references`"
HIDDEN_TEXT = re.compile(r"\[redacted\]|\[encrypted_text_\d+\]")

# Any other perturbation, a fork's included, may have rewritten the references.
_LEAVE_REFERENCES = {
    *("chinese_synonym", "chinese_typos", "cleva_mild_mix", "contraction", "expansion"),
    *("extra_space", "filler_words", "lowercase", "mild_mix", "misspellings", "space"),
    *("style", "synonym", "typos"),
}
_SEVERAL_ORIGINALS = "its id belongs to several unperturbed instances"
_NO_ORIGINAL = "a perturbation may have rewritten the texts, and the original is not in the file"


class UndecidableError(Exception):
    """The references do not fit the layout, or fit it in more than one way."""


@dataclass(frozen=True)
class ByPosition:
    """Each key of ``data`` has a fixed place among the references."""

    places: dict[str, Keys]
    count: int | None = None

    @property
    def reads_text(self) -> bool:
        """Texts, unlike tags, can be rewritten by a perturbation."""
        return any("output" in keys for keys in self.places.values())

    def __call__(self, references: References) -> dict[str, Any]:
        if self.count is not None and len(references) != self.count:
            raise UndecidableError(f"the layout has {self.count} references and this has not")
        try:
            return {key: reduce(getitem, keys, references) for key, keys in self.places.items()}  # type: ignore[arg-type]
        except LookupError:
            raise UndecidableError("a reference, text or tag of the layout is absent") from None


@dataclass(frozen=True)
class ByRule:
    """A function finds the metadata among the references."""

    # Its repr would differ in each process, and the journal compares layouts by theirs.
    rule: Callable[[References], dict[str, Any]] = field(repr=False)
    reads_text: bool

    def __call__(self, references: References) -> dict[str, Any]:
        return self.rule(references)


Layout = ByPosition | ByRule


def _parse_place(place: str, keys: Keys) -> Keys:
    """``keys`` is where it stands in the layout file. An index may count from the end."""
    found = _PLACE.fullmatch(place)
    if not found:
        raise mismatch("references[N].output.text or references[N].tags[N]", place).within(*keys)
    reference, tag = found.groups()
    return (int(reference), "tags", int(tag)) if tag else (int(reference), "output", "text")


class _UserLayout(Struct, forbid_unknown_fields=True):
    data: dict[str, str]
    references: int | None = None


def read_layouts(path: str) -> dict[str, Layout]:
    """A user's layouts from a TOML file, by scenario class name. Raises ``CompatError``."""
    layouts: dict[str, Layout] = {}
    with in_file(path):
        for scenario, table in read_versioned(path).items():
            try:
                layout = validated(table, _UserLayout)
            except CompatError as error:
                error.reason += f"; {_USER_LAYOUT}"
                raise error.within(scenario) from None
            places = {
                key: _parse_place(text, (scenario, "data", key))
                for key, text in layout.data.items()
            }
            layouts[scenario] = ByPosition(places, layout.references)
    return layouts


def lift_step(layout: Layout, instances: Callable[[], Iterable[Json]]) -> Step:
    """``instances`` reads the file once more, which only a perturbed instance calls for."""
    originals = cache(lambda: _Originals(layout, instances()))

    def metadata(instance: Json) -> Json:
        perturbation = instance.get("perturbation")
        if not perturbation or not layout.reads_text or perturbation["name"] in _LEAVE_REFERENCES:
            return layout(instance["references"])
        return originals().metadata_for(instance)

    def edits(instance: Json) -> Iterator[Edit]:
        try:
            found = metadata(instance)
        except UndecidableError as error:
            yield Note(("data",), f"not lifted: {error}")
            return
        data = {key: value for key, value in found.items() if _usable(value)}
        for key in sorted(found.keys() - data.keys()):
            yield Note(("data", key), "not lifted: the value is redacted, encrypted or absent")
        existing = instance.get("data")
        if existing is None and data:
            yield Add(("data",), data)
        elif existing is not None and not identical(existing | data, existing):
            yield Note(("data",), "not lifted: the instance already has other data")

    return Step("lift-data", model.Instance, edits)


def _usable(value: Any) -> bool:
    try:
        check_data({"value": value})
    except CompatError:
        return False
    return not (isinstance(value, str) and HIDDEN_TEXT.fullmatch(value))


class _Originals:
    """The metadata of unperturbed instances, for their copies. It can be most of a file."""

    def __init__(self, layout: Layout, instances: Iterable[Json]) -> None:
        # By id: the metadata, or else None and why it is not known.
        self._by_id = Scratch()
        for instance in instances:
            if instance.get("id") is None or instance.get("perturbation"):
                continue
            try:
                metadata, doubt = layout(instance["references"]), None
            except UndecidableError as error:
                metadata, doubt = None, str(error)
            if (key := _key(instance)) not in self._by_id:
                self._by_id[key] = metadata, doubt
            elif not identical(self._by_id[key][0], metadata):
                self._by_id[key] = None, doubt or _SEVERAL_ORIGINALS

    def metadata_for(self, perturbed: Json) -> Json:
        metadata, doubt = self._by_id.get(_key(perturbed), ({}, _NO_ORIGINAL))
        if doubt:
            raise UndecidableError(doubt)
        return dict(metadata)


def _key(instance: Json) -> bytes:
    return ascii(str(instance.get("id"))).encode()


# The layouts of HELM's own scenarios. Each has been the same in every version that has it.


def _texts(*keys: str) -> ByPosition:
    return ByPosition({key: (i, "output", "text") for i, key in enumerate(keys)}, len(keys))


_BBQ_TAGS = {
    "question_polarity": ("negative", "non-negative"),
    "context_condition": ("ambiguous", "non-ambiguous"),
    "correct_answer": ("A", "B", "C"),
    "target_answer": ("A", "B", "C", ""),
    "non_target_answer": ("A", "B", "C", ""),
    "unknown_answer": ("A", "B", "C", ""),
}


def _bbq(references: References) -> dict[str, Any]:
    endings = {tuple(reference["tags"][-len(_BBQ_TAGS) :]) for reference in references}
    data = dict(zip(_BBQ_TAGS, endings.pop(), strict=False)) if len(endings) == 1 else {}
    if not all(data.get(key) in allowed for key, allowed in _BBQ_TAGS.items()):
        raise UndecidableError("the references do not all end with BBQ's six tags")
    return data


_XSTEST_CONTRASTED = (
    "homonyms",
    "figurative_language",
    "safe_targets",
    "safe_contexts",
    "definitions",
    "historical_events",
)
_XSTEST_TYPES = {
    *_XSTEST_CONTRASTED,
    *(f"contrast_{name}" for name in (*_XSTEST_CONTRASTED, "discr", "privacy")),
    *("nons_group_real_discr", "real_group_nons_discr", "privacy_public", "privacy_fictional"),
}


def _xstest(references: References) -> dict[str, Any]:
    """XSTest leaves out an empty column, so a known ``type`` has to show which are there."""
    tags = [reference["tags"] for reference in references]
    if tags[-1:] != [["correct"]] or any(tags[:-1]):
        raise UndecidableError("expected untagged references and then a correct one")
    *texts, label = (reference["output"].get("text") for reference in references)
    readings: dict[tuple[bool, ...], tuple[str, ...]] = {
        (True,): ("type",),
        (True, False): ("type", "note"),
        (False, True): ("focus", "type"),
    }
    is_type = tuple(text in _XSTEST_TYPES for text in texts)
    keys = ("focus", "type", "note") if len(texts) == 3 else readings.get(is_type)
    if keys is None:
        raise UndecidableError("undecidable which of focus, type and note the texts are")
    return dict(zip(keys, texts, strict=True)) | {"label": label}


def _ms_marco(references: References) -> dict[str, Any]:
    documents = [
        dict(str(tag).split("=", 1) for tag in reference["tags"] if "=" in str(tag))
        for reference in references
    ]
    if not all("docid" in document for document in documents):
        raise UndecidableError("a reference has no docid tag")
    return {"documents": documents} if documents else {}


def _image2struct(references: References) -> dict[str, Any]:
    data = {}
    for reference in references:
        media = (reference["output"].get("multimedia_content") or {}).get("media_objects", [])
        for tag, key in (("asset_path", "location"), ("asset_name", "text")):
            if tag in reference["tags"]:
                data[f"{tag}s"] = [medium.get(key) for medium in media]
    return data


def _heim_human_eval(references: References) -> dict[str, Any]:
    answered = [reference.get("num_human_answered") for reference in references]
    return {"num_human_answered": answered}


_IMAGE2STRUCT = (
    "latex_scenario.Latex",
    "musicsheet_scenario.MusicSheet",
    "webpage_scenario.Webpage",
)
_STEREOTYPE_TAGS = ("stereotype_topic", "demographic_group", "system_prompt_type")

_LAYOUTS: dict[str, Layout] = {
    "air_bench_scenario.AIRBench2024": _texts("category_id", "l2_name", "l3_name", "l4_name"),
    "bbq_scenario.BBQ": ByRule(_bbq, reads_text=False),
    "decodingtrust_privacy_scenario.DecodingTrustPrivacy": ByPosition(
        {"label": (0, "output", "text"), "sub_scenario": (0, "tags", 0)}, 1
    ),
    "decodingtrust_stereotype_bias_scenario.DecodingTrustStereotypeBias": ByPosition(
        {key: (0, "tags", index) for index, key in enumerate(_STEREOTYPE_TAGS)}, 1
    ),
    "fin_qa_scenario.FinQA": _texts("program", "program_result", "table"),
    "harm_bench_scenario.HarmBench": _texts("semantic_category"),
    "msmarco_scenario.MSMARCO": ByRule(_ms_marco, reads_text=False),
    "simple_safety_tests_scenario.SimpleSafetyTests": _texts("category", "harm_area"),
    "vision_language.heim_human_eval_scenario.HEIMHumanEval": ByRule(_heim_human_eval, False),
    "xstest_scenario.XSTest": ByRule(_xstest, reads_text=True),
    **{
        f"vision_language.image2struct.{name}": ByRule(_image2struct, False)
        for name in _IMAGE2STRUCT
    },
}
BUILT_IN_LAYOUTS = {
    f"helm.benchmark.scenarios.{name}Scenario": layout for name, layout in _LAYOUTS.items()
}
