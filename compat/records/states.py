"""The request states of a run, an item at a time, from whichever files it has."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from compat.codec import read_part
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.model import GeneratedOutput, Instance, ModelCall, RequestState, ScenarioState
from compat.records.display import PartialRequestState, rebuilt_states
from compat.records.identity import InstanceIndex, may_repeat_a_request
from compat.records.run_files import RECORD_FILES, STATE_FILES, RunFiles
from compat.records.struct_decoding import decode_request_states, decoded_items
from compat.records.views import StateView
from compat.steps.class_names import moved_name
from compat.steps.driver import Migrator
from compat.steps.edits import Replace, Step
from compat.steps.layouts import Layout
from compat.steps.lift import lift_step
from compat.storage.decoding import Advance
from compat.storage.documents import Part, open_document


def states_of(
    run: RunFiles,
    *,
    tokens: bool = False,
    advance: Advance | None = None,
    calls: list[ModelCall] | None = None,
) -> Iterator[RequestState | PartialRequestState]:
    """The states as model objects, brought up to date. Token lists are empty without ``tokens``.

    After the last state, ``calls`` gets the requests of ``call_model`` that are of no instance.
    Those of an instance are in its first state's ``model_calls``.
    """
    name = _best_file(run)
    if name not in STATE_FILES:
        return rebuilt_states(run, _method(run), advance)
    return _stored_states(run.location_of(name), partial(_read, tokens, calls), advance)


def state_views(
    run: RunFiles, advance: Advance | None = None, calls: list[ModelCall] | None = None
) -> Iterator[StateView]:
    """As ``states_of``, but several times as fast, for code that needs only what a view has."""
    name = _best_file(run)
    if name not in STATE_FILES:
        return rebuilt_states(run, _method(run), advance)
    location, read = run.location_of(name), partial(_read, False, calls)
    return decoded_items(location, ScenarioState, decode_request_states, read, advance)


def lifted_states(
    run: RunFiles,
    layouts: Mapping[str, Layout],
    warn: Callable[[str], None],
    advance: Advance | None,
    calls: list[ModelCall] | None = None,
) -> Iterator[StateView]:
    """The states with what ``migrate --lift-data`` would put into ``Instance.data``."""
    if "run_spec.json" in run.files:
        scenario = run.spec.scenario_spec
    elif "scenario.json" in run.files and run.scenario.scenario_spec:
        scenario = run.scenario.scenario_spec
    else:
        warn("data is not lifted: the run has no run_spec.json to name its scenario")
        scenario = None
    name = scenario.class_name if scenario else ""
    layout = layouts.get(name) or layouts.get(moved_name(name))
    if layout is None:
        yield from state_views(run, advance, calls)
        return
    step = lift_step(layout, lambda: (unstructure(each.instance) for each in states_of(run)))
    lift = Migrator([step])
    for state in states_of(run, advance=advance, calls=calls):
        data = lift(unstructure(state.instance), Instance).get("data")
        yield replace(state, instance=replace(state.instance, data=data))
    for note in lift.findings(notes=True):
        warn(f"{note.path.removeprefix('$.')} is {note.message}")


def states_of_instance(run: RunFiles, number: int, count: int) -> list[StateView]:
    """The ``count`` states of the instance with that number. The rest of the run is not read."""
    instances = empty_index(run)
    return list(islice((each for each in state_views(run) if instances.add(each) == number), count))


def empty_index(run: RunFiles) -> InstanceIndex:
    """An index for the run's states that knows how much those states leave out."""
    instances, name = InstanceIndex(_method(run)), _best_file(run)
    if name not in STATE_FILES:
        instances.has_every_request = False
        is_custom = (
            may_repeat_a_request(instances.method) and instances.method != "language_modeling"
        )
        instances.is_complete = name.startswith("display_") and not is_custom
    return instances


def _best_file(run: RunFiles) -> str:
    return next((name for name in RECORD_FILES if name in run.files), STATE_FILES[0])


def _method(run: RunFiles) -> str | None:
    # A broken spec is reported where it is asked for. The records can do without it.
    with suppress(CompatError):
        return run.adapter_spec.method if run.adapter_spec else None
    return None


def _stored_states(
    location: str, read: Callable[[Part], Any], advance: Advance | None
) -> Iterator[RequestState]:
    with open_document(location, ScenarioState, advance) as document:
        for part in document.parts():
            states = read(part)
            if part.start is not None:
                yield from states


def _empty_tokens(completion: dict[str, Any]) -> list[Replace]:
    return [Replace(("tokens",), [])] if isinstance(completion.get("tokens"), list) else []


_without_tokens = Migrator([Step("without-tokens", GeneratedOutput, _empty_tokens)], counting=False)


def _read(tokens: bool, calls: list[ModelCall] | None, part: Part) -> Any:
    read = read_part(
        part if tokens else part._replace(value=_without_tokens(part.value, part.hint))
    )
    if part.start is None and calls is not None:
        calls += read.model_calls or ()
    return read
