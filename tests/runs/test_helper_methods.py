"""The methods of HELM's classes that programs call on what they have read."""

import dataclasses
import pickle
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.support import run_of

values = st.lists(st.integers(-1000, 1000), min_size=1, max_size=6)


def stat_of(numbers):
    stat = compat.Stat(compat.MetricName("f1"))
    for number in numbers:
        stat = stat.add(number)
    return stat


@given(values, values)
def test_merging_two_stats_is_adding_all_their_values(first, second):
    merged, both = stat_of(first).merge(stat_of(second)), first + second

    assert merged == stat_of(both)
    assert (merged.count, merged.min, merged.max) == (len(both), min(both), max(both))
    assert (merged.mean, merged.stddev) == pytest.approx(
        (statistics.mean(both), statistics.pstdev(both)), abs=1e-4
    )
    assert merged.take_mean() == stat_of([merged.mean])


def test_a_stat_skips_none():
    assert stat_of([True, None, False]) == stat_of([1, 0])
    assert type(stat_of([True]).max) is int
    assert stat_of([]).merge(stat_of([])) == stat_of([]).take_mean() == stat_of([])


def test_merging_per_instance_stats_gives_what_helm_wrote():
    run = compat.open_run(run_of("0.5.16"))
    expected = next(stat for stat in run.stats if stat.name.name == "num_prompt_tokens")
    trials = {}
    for entry in run.load("per_instance_stats.json"):
        for stat in (own for own in entry.stats if own.name == expected.name):
            so_far = trials.get(entry.train_trial_index, compat.Stat(stat.name))
            trials[entry.train_trial_index] = so_far.merge(stat)

    total = compat.Stat(expected.name)
    for stat in trials.values():
        total = total.merge(stat.take_mean())

    assert total == expected


def test_a_state_finds_the_requests_of_each_instance():
    file = run_of("0.5.16", "ranked") / "scenario_state.json"
    state = compat.load(file)

    (instance,) = state.instances
    modes = [request.request_mode for request in state.get_request_states(0, instance, 1)]

    assert modes == ["original", "calibration"]
    assert state.get_request_states(1, instance, 1) == []
    assert dataclasses.replace(state, request_states=[]).instances == []
    assert pickle.loads(pickle.dumps(state)) == state == compat.load(file)
    assert compat.to_json(state) == file.read_text()


def test_the_text_of_multimedia():
    picture = compat.MediaObject("image/png", location="gone.png")
    words = [compat.MediaObject("text/plain", text) for text in ("Which ", None, "buoy?")]

    assert compat.MultimediaObject([words[0], picture, *words[1:]]).text == "Which buoy?"
    assert (picture.is_type("image"), picture.is_type("text")) == (True, False)
