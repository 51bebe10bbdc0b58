"""Builds the requests of run entries as ``helm-run`` would, and sends none of them."""

import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from compat.errors import CompatError, in_file
from compat.helm import activation, active_run, adapters, checks, patches, runners
from compat.helm.active_run import ActiveRun, TokenCounter, running
from compat.helm.entry_syntax import FROM_FILE
from compat.helm.messages import captured_log, is_in_users_code, one_line
from compat.model.notes import Notes
from compat.paths import flatten

DEFAULT_MODEL = "simple/model1"
# About as long as the tokens of today's models.
_PIECE = re.compile(r" ?[A-Za-z]{1,7}| ?[0-9]{1,3}| ?\S|\s+")


class PlannedRequest(NamedTuple):
    """A request of a run. ``caller`` is the class that gives it to ``call_model``.

    One that the adapter or the file answers is never sent, and has that ``answer``.
    """

    request: Any
    instance: Any
    num_prompt_tokens: int | None
    caller: str | None = None
    answer: str | None = None


@dataclass
class PlannedRun:
    """One run's requests. An instance's calls to the model come before its own requests."""

    spec: Any
    requests: list[PlannedRequest]

    @property
    def num_requests(self) -> int:
        """How many of the requests would be sent."""
        return sum(planned.answer is None for planned in self.requests)

    @property
    def num_prompt_tokens(self) -> int | None:
        return _total(planned.num_prompt_tokens for planned in self.requests)


@dataclass
class Preview:
    """The runs of some run entries. ``to_json`` gives what ``preview --format json`` prints."""

    runs: list[PlannedRun]
    notes: Notes
    tokens_are_estimated: bool

    @property
    def num_requests(self) -> int:
        return sum(run.num_requests for run in self.runs)

    @property
    def num_prompt_tokens(self) -> int | None:
        return _total(run.num_prompt_tokens for run in self.runs)

    def to_json(self, limit: int | None = None) -> dict[str, Any]:
        """With ``limit``, the lists hold only that many of each run. The totals count them all."""
        requests: list[dict[str, Any]] = []
        calls: list[dict[str, Any]] = []
        for run in self.runs:
            own = [planned for planned in run.requests if planned.caller is None]
            called = [planned for planned in run.requests if planned.caller is not None]
            requests += [_request_json(run, planned) for planned in own[:limit]]
            calls += [_request_json(run, planned) for planned in called[:limit]]
        return {
            "runs": [{"name": run.spec.name} | _totals_json(run) for run in self.runs],
            "requests": requests,
            "model_calls": calls,
            **_totals_json(self),
            "tokens_are_estimated": self.tokens_are_estimated,
            "notes": self.notes.as_list(),
        }


def _request_json(run: PlannedRun, planned: PlannedRequest) -> dict[str, Any]:
    from helm.common.general import asdict_without_nones

    optional = {"caller": planned.caller, "answer": planned.answer}
    return {
        "run": run.spec.name,
        "instance_id": planned.instance and planned.instance.id,
        "request": asdict_without_nones(planned.request),
        "data": flatten(planned.instance and planned.instance.data),
        **{key: value for key, value in optional.items() if value is not None},
    }


def _totals_json(runs: PlannedRun | Preview) -> dict[str, Any]:
    return {"num_requests": runs.num_requests, "num_prompt_tokens": runs.num_prompt_tokens}


def _total(counts: Iterable[int | None]) -> int | None:
    known = list(counts)
    return None if None in known else sum(filter(None, known))


def preview(
    *entries: str,
    conf_paths: Sequence[str] = (),
    models: Sequence[str] = (),
    max_eval_instances: int | None = None,
    plugins: Sequence[str] = (),
    local_path: str = "prod_env",
    output_path: str = "benchmark_output",
) -> Preview:
    """Build the requests of run ``entries``, and of those in ``conf_paths``, without sending any.

    ``models`` take the place of each entry's own model. The other arguments are ``helm-run``'s.
    No run is written; a scenario that downloads its data keeps that under ``output_path``. This
    extends the process's HELM, as ``install()`` does.

    Raises ``CompatError`` for whatever would stop the runs before their requests::

        result = preview("simple_mcqa:adapter=hints.Suggest,args.letter=A+B")
        print(result.runs[0].requests[0].request.prompt, result.num_prompt_tokens)
    """
    activation.install(patches.PATCHES)
    from helm.benchmark.config_registry import register_configs_from_directory
    from helm.benchmark.runner import set_benchmark_output_path

    notes, tokenizers = Notes(), LocalTokenizers()
    with _collecting_log(notes):
        with captured_log():  # What HELM warns of here concerns every model, and not these runs.
            register_built_in_models()
            register_configs_from_directory(local_path)
            _load_plugins(plugins, notes)
        set_benchmark_output_path(output_path)
        run_entries = _with_models(_read_entries(entries, conf_paths), models, notes)
        specs = _run_specs(run_entries, max_eval_instances)
        runs = [_plan(spec, tokenizers, output_path, notes) for spec in specs]
    if tokenizers.estimated:
        notes.add(
            "token counts, and any cut to fit a model's window, are estimates, since these "
            "tokenizers need a download or an account",
            *tokenizers.estimated,
        )
    return Preview(runs, notes, bool(tokenizers.estimated))


@contextmanager
def _collecting_log(notes: Notes) -> Iterator[None]:
    """HELM's warnings become notes, and a failure within HELM becomes one message."""
    try:
        with captured_log() as warnings, redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        if isinstance(error, CompatError) or is_in_users_code(error):
            raise
        raise CompatError(f"HELM cannot build the run: {one_line(error)}") from error
    for warning in warnings:
        notes.add(warning)


def register_built_in_models() -> None:
    """Register HELM's own models, unless this process has."""
    import yaml
    from helm.benchmark.config_registry import register_builtin_configs_from_helm_package
    from helm.benchmark.model_deployment_registry import DEPLOYMENT_NAME_TO_MODEL_DEPLOYMENT

    if DEFAULT_MODEL not in DEPLOYMENT_NAME_TO_MODEL_DEPLOYMENT:
        # Read them with the YAML parser in C, since HELM's own choice takes a second.
        quick = partial(yaml.load, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        with patch.object(yaml, "safe_load", quick):
            register_builtin_configs_from_helm_package()


def _load_plugins(plugins: Sequence[str], notes: Notes) -> None:
    for entry_point in entry_points(group="helm"):
        try:
            entry_point.load()
        except Exception as error:  # `helm-run` goes on too.
            notes.add(f"the plugin {entry_point.name} cannot be loaded: {error!r}")
    for plugin in plugins:
        if os.sep in plugin or os.path.exists(plugin):
            with in_file(plugin):
                file = Path(plugin).resolve(strict=True)
            sys.path.append(str(file.parent))
            plugin = file.stem
        adapters.import_module(plugin)


def _read_entries(entries: Sequence[str], conf_paths: Sequence[str]) -> list[Any]:
    from helm.benchmark.presentation.run_entry import RunEntry, read_run_entries

    confs = [entry for entry in entries if entry.lower().endswith(".conf") and "=" not in entry]
    found: list[Any] = read_run_entries([*conf_paths, *confs]).entries
    found += [RunEntry(entry, priority=1, groups=None) for entry in entries if entry not in confs]
    if not found:
        raise CompatError("give a run entry, such as simple_mcqa, or a conf file that has some")
    return found


def _with_models(entries: list[Any], models: Sequence[str], notes: Notes) -> list[Any]:
    from helm.common.object_spec import parse_object_spec

    named = []
    for entry in entries:
        given, chosen = parse_object_spec(entry.description).args, models
        # Stored answers need the name of their own system, and no default could stand for it.
        has_answers = entry.description.startswith(f"{FROM_FILE}:") and "answer" in given
        names_model = "/" in str(given.get("model")) or "model_deployment" in given
        if not chosen and (names_model or has_answers):
            named.append(entry)
            continue
        if not chosen:  # It names no model, or a whole group such as `text`.
            notes.add(f"the model is {DEFAULT_MODEL} where an entry names none; --model sets it")
            chosen = [DEFAULT_MODEL]
        # Of two values for a key, HELM takes the last.
        start = entry.description + ("," if given else ":")
        named += [replace(entry, description=f"{start}model={model}") for model in chosen]
    return named


def _run_specs(entries: list[Any], max_eval_instances: int | None) -> list[Any]:
    from helm.benchmark.run import run_entries_to_run_specs

    specs = run_entries_to_run_specs(entries, max_eval_instances=max_eval_instances)
    specs = [runners.checked_spec(spec) for spec in specs]
    runners.refuse_shared(specs)
    for spec in specs:
        checks.check_metrics(spec.metric_specs, import_helms=False)
    return [spec for number, spec in enumerate(specs) if spec not in specs[:number]]


def _plan(spec: Any, tokenizers: Any, output_path: str, notes: Notes) -> PlannedRun:
    """The steps of ``Runner.run_one`` that come before the requests."""
    from helm.benchmark.adaptation.adapters.adapter_factory import AdapterFactory
    from helm.benchmark.data_preprocessor import DataPreprocessor
    from helm.benchmark.window_services.tokenizer_service import TokenizerService

    service = TokenizerService(tokenizers)
    calls = active_run.ModelCalls(None, service)
    run = ActiveRun(spec, calls)
    with running(run, service):
        instances = _instances(spec, output_path)
        instances = DataPreprocessor(spec.data_augmenter_spec).preprocess(instances, 1)
        states = AdapterFactory.get_adapter(spec.adapter_spec, service).adapt(instances, 1)
    if calls.sent:
        notes.add("call_model gets empty answers here, so the prompts after it will differ")
    if spec.annotators:
        notes.add("the requests of annotators, such as a judge, are neither shown nor counted")

    count, calls_at = TokenCounter(service).of_prompt, calls.by_state(states)

    def calls_for(position: int | None, instance: Any) -> list[PlannedRequest]:
        made = calls_at.get(position, ())
        return [
            PlannedRequest(call.request, instance, count(call.request), call.caller)
            for call in made
        ]

    requests = calls_for(None, None)
    for position, state in enumerate(states):
        requests += calls_for(position, state.instance)
        if position in calls.never_sent:
            # A result that rests on empty answers has been dropped.
            outputs = state.result.completions if state.result else []
            answer = outputs[0].text if outputs else ""
            requests.append(PlannedRequest(state.request, state.instance, 0, answer=answer))
        else:
            requests.append(PlannedRequest(state.request, state.instance, count(state.request)))
    return PlannedRun(spec, requests)


def _instances(spec: Any, output_path: str) -> Any:
    from helm.benchmark.runner import downsample_eval_instances
    from helm.benchmark.scenarios.scenario import EVAL_SPLITS, create_scenario, with_instance_ids

    scenario = create_scenario(spec.scenario_spec)
    folder = Path(output_path, "scenarios", scenario.name)
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        instances = scenario.get_instances(str(folder))
    finally:
        for path in new_folders:
            with suppress(OSError):  # It holds the scenario's download.
                path.rmdir()
    if any(instance.id is None for instance in instances):
        instances = with_instance_ids(instances)
    if (most := spec.adapter_spec.max_eval_instances) is None:
        return instances
    return downsample_eval_instances(instances, most, spec.adapter_spec.eval_splits or EVAL_SPLITS)


class _WentOnline(BaseException):
    """A tokenizer tried to connect. This is no ``Exception``, so that nothing retries."""


@contextmanager
def _offline() -> Iterator[None]:
    """Raise ``_WentOnline`` where this thread would open a connection or start a program."""
    thread = threading.get_ident()

    def guarded(function: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() == thread:
                raise _WentOnline
            return function(*args, **kwargs)

        return call

    with ExitStack() as stack:
        for owner, name in (
            (socket, "getaddrinfo"),
            (socket.socket, "connect"),
            (socket.socket, "connect_ex"),
            (subprocess.Popen, "_execute_child"),
        ):
            stack.enter_context(patch.object(owner, name, guarded(getattr(owner, name))))
        yield


class EstimatingTokenizer:
    """Cuts text into pieces of about a token's length, in place of a missing tokenizer."""

    def tokenize(self, request: Any) -> Any:
        from helm.common.tokenization_request import TokenizationRequestResult, TokenizationToken

        pieces = _PIECE.findall(request.text)[: request.max_length if request.truncation else None]
        tokens = list(map(TokenizationToken, pieces))
        return TokenizationRequestResult(True, False, request.text, tokens)

    def decode(self, request: Any) -> Any:
        from helm.common.tokenization_request import DecodeRequestResult

        return DecodeRequestResult(success=True, cached=False, text="".join(request.tokens))


class LocalTokenizers:
    """Each model's own tokenizer where it works on this machine alone, and an estimate otherwise.

    ``estimated`` names the tokenizers that did not.
    """

    def __init__(self) -> None:
        self.estimated: list[str] = []
        self._tokenizer = cache(self._choose)

    def tokenize(self, request: Any) -> Any:
        return self._tokenizer(request.tokenizer).tokenize(request)

    def decode(self, request: Any) -> Any:
        return self._tokenizer(request.tokenizer).decode(request)

    def _choose(self, name: str) -> Any:
        if own := _local_tokenizer(name):
            return own
        self.estimated.append(name)
        return EstimatingTokenizer()


def _local_tokenizer(name: str) -> Any:
    from helm.benchmark.tokenizer_config_registry import get_tokenizer_config
    from helm.common.cache_backend_config import BlackHoleCacheBackendConfig
    from helm.common.object_spec import get_class_by_name
    from helm.common.tokenization_request import TokenizationRequest
    from helm.tokenizers.auto_tokenizer import AutoTokenizer

    try:
        class_name = get_tokenizer_config(name).tokenizer_spec.class_name
        # Google's is a service that connects from native code, where `_offline` would not see it.
        if "vertexai" in class_name:
            return None
        get_class_by_name(class_name)  # Importing a library may start a program.
        with _offline(), captured_log():
            tokenizer = AutoTokenizer({}, BlackHoleCacheBackendConfig())._get_tokenizer(name)
            works = tokenizer.tokenize(TokenizationRequest("A test", name, encode=True)).success
    except (Exception, _WentOnline):  # It needs a download, an account or a missing package.
        return None
    return tokenizer if works else None
