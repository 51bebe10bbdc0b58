"""Cases that try one kind of value in every field of a file."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from scripts.cases import fills, reshaping
from scripts.cases.drafts import NEWEST, Draft, Edit, Recipe, drawn, typed_objects

STATE, SPEC, STATS = "scenario_state.json", "run_spec.json", "stats.json"


class Sweep(NamedTuple):
    tag: str
    name: str
    why: str
    # One record for each. A file without records gets the first.
    edits: tuple[Edit, ...]


SWEEPS = (
    Sweep(
        "text",
        "spacing",
        "Spaces, line endings, capitals and markup are part of a prompt, and decide exact match.",
        (fills.spacing,),
    ),
    Sweep(
        "text",
        "unicode",
        "Normalizing Unicode, or dropping invisible characters, changes what the model saw.",
        (fills.unicode,),
    ),
    Sweep(
        "text",
        "lookalikes",
        'Text that looks like a number or a null, such as "17" or "None", is still text.',
        (fills.digit_strings, fills.null_words),
    ),
    Sweep(
        "text",
        "list-order",
        "Lists keep their order and their repeats, because indexes and letters refer to them.",
        (reshaping.unsorted_lists,),
    ),
    Sweep(
        "text",
        "empty-lists",
        "An empty list or object says that there is none, which an absent key does not.",
        (reshaping.empty_inner_lists, reshaping.empty_outer_lists),
    ),
    Sweep(
        "text",
        "absent-keys",
        "An absent key may come back as its declared default, and as nothing else.",
        (reshaping.absent_values, reshaping.absent_lists, reshaping.absent_objects),
    ),
    Sweep(
        "text",
        "nulls",
        'A null in an optional field means the same as an absent key, and not "None" or 0.',
        (reshaping.null_values, reshaping.null_objects),
    ),
    Sweep(
        "numbers",
        "all-digits",
        "A float needs all 17 digits of a double, and its sign, however small it is.",
        (fills.long_fractions, fills.tiny_fractions),
    ),
    Sweep(
        "numbers",
        "large-integers",
        "A whole number above 2^53 changes when it passes through a double.",
        (fills.large_integers,),
    ),
    Sweep(
        "numbers",
        "whole",
        "HELM writes 1 in float fields, and its cache takes 1 and 1.0 for different requests.",
        (fills.whole_numbers,),
    ),
    Sweep(
        "numbers",
        "point-zero",
        "2.0 is not 2, and -0.0 is not 0.0: a float stays the same float.",
        (fills.point_zero, fills.negative_zero),
    ),
    Sweep(
        "numbers",
        "not-finite",
        "HELM writes bare NaN, Infinity and -Infinity, which strict JSON parsers refuse.",
        (fills.not_a_number, fills.infinity, fills.negative_infinity),
    ),
    Sweep(
        "numbers",
        "zeros",
        '0, false and "" are values: they are neither missing nor a cue for the default.',
        (fills.empty_values,),
    ),
    Sweep(
        "numbers",
        "ids",
        'RULER writes numbers as ids, and 0 is neither the instance "0" nor a missing id.',
        (fills.numeric_ids(0), fills.numeric_ids(2**53 + 1)),
    ),
    Sweep(
        "numbers",
        "defaults",
        "A value that equals its default is still written, since defaults differ between releases.",
        (reshaping.default_values,),
    ),
    Sweep(
        "unknown-keys",
        "every-class",
        "Forks add keys to any class, and a reader that rewrites a file must keep them.",
        (reshaping.unknown_keys,),
    ),
)
_WHY_TOGETHER = {
    "text": "Texts and lists come back as they were in {}, too.",
    "numbers": "Numbers keep their type, sign and digits in {}, too.",
    "unknown-keys": "A fork's own keys are kept in {}, too.",
}
# The files that repeat the classes of the main three, or have few fields, and where they are.
_OTHER_FILES = (
    f"legacy/{NEWEST}/runs/v1/*/per_instance_stats.json",
    f"legacy/{NEWEST}/runs/v1/*/instances.json",
    f"legacy/{NEWEST}/runs/v1/*/display_predictions.json",
    f"legacy/{NEWEST}/runs/v1/*/display_requests.json",
)


def _self_contained(document: Any, file_name: str) -> None:
    for _, _, value in typed_objects(document, file_name):
        if "location" in value:
            value["location"] = fills.MEDIA_URL
        if "base64_images" in value:
            value["base64_images"] = ["iVBORw0K+/8A"]


@cache
def ordinary(pattern: str) -> Draft:
    """Every field that the fixtures have, apart from what other tags are about."""
    others = (
        ["perturbation"] if "input_instances" in pattern else ["perturbation", "num_human_answered"]
    )
    return drawn(pattern).edited(reshaping.without(*others), _self_contained, fills.plain)


def full(file_name: str, release: str = NEWEST) -> Draft:
    return ordinary(f"legacy/{release}/runs/v1/*/{file_name}")


@cache
def small(file_name: str, release: str = NEWEST) -> Draft:
    """One record, with only the fields that every run has."""
    return full(file_name, release).edited(reshaping.without_optional)


def slug(file_name: str) -> str:
    return file_name.removesuffix(".json").replace("_", "-")


def edits_of(tag: str) -> list[Edit]:
    return [edit for sweep in SWEEPS if sweep.tag == tag for edit in sweep.edits]


def recipes() -> Iterator[Recipe]:
    for file_name in (STATE, SPEC, STATS):
        draft = full(file_name)
        yield draft.case(
            f"text/{slug(file_name)}-every-field",
            "Every field holds an ordinary value, so a reader fails only by lacking a field.",
        )
        for sweep in SWEEPS:
            if draft.edited(sweep.edits[0]) != draft:
                name = f"{sweep.tag}/{slug(file_name)}-{sweep.name}"
                yield draft.variants(*sweep.edits).case(name, sweep.why)
    for pattern in _OTHER_FILES:
        for tag in _WHY_TOGETHER:
            yield _together(ordinary(pattern).variants(*edits_of(tag)), tag)
    yield from _lesser_files()


def _lesser_files() -> Iterator[Recipe]:
    specs = ordinary(f"legacy/{NEWEST}/runs/v1/run_specs.json")
    for tag in ("text", "numbers"):
        # run_spec.json has room for only the first edit of each sweep.
        edits = [edit for sweep in SWEEPS if sweep.tag == tag for edit in sweep.edits[1:]]
        edits += [fills.all_digits, fills.empty_values] if tag == "numbers" else []
        yield _together(specs.variants(*edits), tag)
    inputs = ordinary(f"legacy/{NEWEST}/scenario_instances/*/input_instances.json")
    runs = ordinary(f"legacy/{NEWEST}/runs/v1/runs.json")
    unsorted_stats = small(STATS).edited(reshaping.unsorted_lists).document
    for draft in (inputs, runs):
        texts = draft.variants(fills.awkward_text, fills.digit_strings, reshaping.empty_outer_lists)
        yield _together(texts.put("1.stats", unsorted_stats) if draft is runs else texts, "text")
        numbers = (fills.all_digits, fills.whole_numbers, fills.point_zero, fills.empty_values)
        yield _together(draft.variants(*numbers), "numbers")

    summary = ordinary(f"legacy/{NEWEST}/r*/*1/summary.json")
    trajectory = full("reeval_trajectory.json")
    for draft, key in ((full("scenario.json"), "tags"), (summary, "suites")):
        awkward = draft.edited(reshaping.unsorted_lists, fills.awkward_text)
        yield _together(awkward.put(key, [*awkward.at(key), "17", ""]), "text")
    yield (
        full("scenario.json")
        .put("", {"name": "17", "description": "", "tags": []})
        .case("text/scenario-empty", "A scenario may have no description and no tags.")
    )
    keys = drawn("edge/encrypted/encryption_data.json")
    entry = keys.at("[encrypted_text_0]") | {"ciphertext": "Zm9+/w==", "iv": "0123"}
    yield keys.put("[encrypted_text_10]", entry).case(
        "text/encryption-data", "One changed character makes the encrypted text unreadable."
    )
    for draft in (full("scenario.json"), summary, trajectory, keys, runs):
        yield _together(draft.edited(reshaping.unknown_keys), "unknown-keys")
    course = {name: fills.every_number(n) for n, name in enumerate(trajectory.document)}
    yield _together(trajectory.put("", course), "numbers")


def _together(draft: Draft, tag: str) -> Recipe:
    return draft.case(f"{tag}/{slug(draft.file_name)}", _WHY_TOGETHER[tag].format(draft.file_name))
