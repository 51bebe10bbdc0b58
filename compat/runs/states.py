"""The request states of a run, from whichever files it has."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from compat.files.decoding import Advance
from compat.model import RequestState
from compat.model.errors import CompatError
from compat.runs import display
from compat.runs.roster import Roster, may_repeat_a_request
from compat.runs.streams import request_states

if TYPE_CHECKING:
    from compat.runs.folder import RunFolder

STATE_FILES = ("scenario_state.json", "scenario_state_slim.json")
RECORD_FILES = (*STATE_FILES, *display.FILES)


def states_of(
    run: "RunFolder", *, tokens: bool = False, quick: bool = False, advance: Advance | None = None
) -> Iterator[RequestState]:
    name = _best_file(run)
    if name not in STATE_FILES:
        return display.rebuilt_states(run, _method(run), advance)
    return request_states(run.location_of(name), tokens=tokens, quick=quick, advance=advance)


def empty_roster(run: "RunFolder") -> Roster:
    """A roster for ``states_of(run)`` that knows how much those states leave out."""
    roster, name = Roster(_method(run)), _best_file(run)
    if name not in STATE_FILES:
        roster.has_every_request = False
        is_custom = may_repeat_a_request(roster.method) and roster.method != "language_modeling"
        roster.is_complete = name.startswith("display_") and not is_custom
    return roster


def _best_file(run: "RunFolder") -> str:
    return next((name for name in RECORD_FILES if name in run.files), STATE_FILES[0])


def _method(run: "RunFolder") -> str | None:
    # A broken spec is reported where it is asked for. The records can do without it.
    with suppress(CompatError):
        return run.adapter_spec.method if run.adapter_spec else None
    return None
