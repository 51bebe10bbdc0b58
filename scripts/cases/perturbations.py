"""Cases with perturbations, whose name decides which parameters they have."""

from collections.abc import Iterator
from typing import Any

from compat.model.perturbations import DESCRIPTION_CLASSES
from compat.paths import ABSENT
from scripts.cases import fills, reshaping
from scripts.cases.drafts import NEWEST, Draft, Recipe, whole
from scripts.cases.sweeps import SPEC, STATE, STATS, ordinary, slug, small

# Stock HELM drops their parameters, so they have cases of their own.
_UNREGISTERED = ("style", "translate")
_plain_with_mixed_flags = fills.Fill(flag=lambda n, default: n % 3 == 0)


def _descriptions(release: str) -> list[dict[str, Any]]:
    states = whole(f"legacy/{release}/runs/v1/perturbed/{STATE}").at("request_states")
    found = (state["instance"].get("perturbation") for state in states)
    return list(
        {
            description["name"]: description | {"seed": 1} for description in found if description
        }.values()
    )


def _one_record_each(draft: Draft, path: str, descriptions: list[dict[str, Any]]) -> Draft:
    """``path`` leads to the first record's perturbation. The second record has none."""
    records = path.partition("0")[0]
    drafts = [draft.put(path, description) for description in descriptions]
    drafts.insert(1, draft)
    return draft.put(records, [variant.at(records)[0] for variant in drafts])


def recipes() -> Iterator[Recipe]:
    described = _descriptions(NEWEST)
    registered = [
        description for description in described if description["name"] not in _UNREGISTERED
    ]
    # The first of each class has all the parameters that the class has.
    classes = {
        DESCRIPTION_CLASSES.get(description["name"]): description
        for description in reversed(described)
    }
    of_each_class = list(classes.values())[::-1]
    stat = small(STATS)

    def stats(descriptions: list[dict[str, Any]]) -> Draft:
        return _one_record_each(stat, "0.name.perturbation", descriptions)

    yield (
        stats(registered)
        .edited(fills.plain)
        .case(
            "perturbations/parameters",
            "The parameters tell two perturbations of one name apart, and so their scores.",
        )
    )
    yield stats([description for description in described if description not in registered]).case(
        "perturbations/style-and-translate",
        "HELM's own reader drops suffix and language_code, which its writer stores.",
    )
    bare = [{"name": description["name"]} for description in described]
    yield stats(bare).case(
        "perturbations/absent-parameters",
        "A parameter that was not stored is not known; HELM's default for it would be invented.",
    )
    names = [("robustness", "worst"), ("fairness", "original"), ("robustness", "original")]
    yield stats([described[1] | {"name": name, "computed_on": on} for name, on in names]).case(
        "perturbations/aggregates",
        "robustness and fairness are summaries over perturbations, told apart by computed_on.",
    )
    yield stats(
        [described[1] | {"name": "Fork_Accent", "strength": 0.5, "kinds": ["b", "a"]}]
    ).case("perturbations/unknown-name", "A fork's own perturbation has parameters of its own.")
    every_class = stats(of_each_class).edited(fills.plain)
    for name, why, edits in (
        ("text", "keep their text", (fills.awkward_text, fills.digit_strings)),
        (
            "digits",
            "keep every digit",
            (fills.all_digits, fills.tiny_fractions),
        ),
        (
            "whole",
            "keep 1 apart from 1.0",
            (fills.whole_numbers, fills.point_zero, fills.negative_zero),
        ),
        ("zeros", "may be 0, false or empty", (fills.empty_values, reshaping.null_values)),
        ("unknown-keys", "may come from a fork", (reshaping.unknown_keys,)),
    ):
        tags = {"text": ["text"], "unknown-keys": []}.get(name, ["numbers"])
        yield every_class.variants(*edits).case(
            f"perturbations/{name}", f"The parameters of every perturbation {why}.", *tags
        )

    inputs = ordinary(f"legacy/{NEWEST}/scenario_instances/ferries/input_instances.json")
    runs = ordinary(f"legacy/{NEWEST}/runs/v1/runs.json").edited(reshaping.without_optional)
    per_instance = small("per_instance_stats.json")
    for draft, path in (
        (small(STATE).put("request_states.0.result", ABSENT), "request_states.0.instance"),
        (per_instance.put("0.stats", []), "0"),
        (small("instances.json"), "0"),
        (inputs, "0"),
        (small("display_predictions.json"), "0"),
        (small("display_requests.json"), "0"),
        (small("per_instance_stats_slim.json", "0.1.0"), "0"),
    ):
        perturbed = _one_record_each(draft, f"{path}.perturbation", of_each_class)
        yield perturbed.edited(_plain_with_mixed_flags).case(
            f"perturbations/{slug(draft.file_name)}",
            f"In {draft.file_name}, the perturbation tells apart the records of one instance.",
        )
    for draft, name in ((per_instance, "per-instance-stat-names"), (runs, "runs")):
        yield (
            draft.put("0.stats", every_class.document)
            .edited(fills.plain)
            .case(
                f"perturbations/{name}",
                f"Each stat in {draft.file_name} names its perturbation, with the parameters.",
            )
        )

    old = small(STATE, "0.1.0").put("request_states.0.result", ABSENT)
    with_parameters = [
        description
        for description in _descriptions("0.1.0")
        if description["name"] in DESCRIPTION_CLASSES
    ]
    yield (
        _one_record_each(old, "request_states.0.instance.perturbation", with_parameters)
        .edited(fills.plain)
        .case("perturbations/0.1.0", "The first release already stored these parameters.", "legacy")
    )
    specs = whole(f"legacy/{NEWEST}/runs/v1/perturbed/{SPEC}").at("data_augmenter_spec")
    yield (
        small(SPEC)
        .put("data_augmenter_spec", specs)
        .case(
            "perturbations/run-spec",
            "A run spec lists its perturbations in order, with their args.",
            "numbers",
        )
    )
