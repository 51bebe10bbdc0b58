"""Builds the requests of run entries as ``helm-run`` would, and sends none of them."""

import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError, in_file
from compat.helm import patches, patching
from compat.helm.active_run import ActiveRun, running
from compat.helm.adapting import methods, model_calls
from compat.helm.adapting.tokens import TokenCounter
from compat.helm.entries.syntax import FROM_FILE
from compat.helm.mistakes import in_a_line, is_in_authors_code
from compat.helm.running import run_names, runners
from compat.model.notes import Notes
from compat.paths import flatten

DEFAULT_MODEL = "simple/model1"


class PlannedRequest(NamedTuple):
    """A request that a run would send. ``caller`` is the class that gives it to ``call_model``."""

    request: Any
    instance: Any
    num_prompt_tokens: int | None
    caller: str | None = None


@dataclass
class PlannedRun:
    """One run's requests. An instance's calls to the model come before its own requests."""

    spec: Any
    requests: list[PlannedRequest]
    # None if the adapter made its instances of placeholder answers.
    states: list[Any] | None = field(repr=False)

    @property
    def num_prompt_tokens(self) -> int | None:
        return _total(each.num_prompt_tokens for each in self.requests)


@dataclass
class Preview:
    """The runs of some run entries. ``to_json`` gives what ``preview --format json`` prints."""

    runs: list[PlannedRun]
    notes: Notes
    tokens_are_estimated: bool

    @property
    def num_requests(self) -> int:
        return sum(len(run.requests) for run in self.runs)

    @property
    def num_prompt_tokens(self) -> int | None:
        return _total(run.num_prompt_tokens for run in self.runs)

    def try_metrics(self) -> None:
        """Raise ``CompatError`` if the metrics of a run would fail on its requests."""
        from compat.helm.adapting import metric_trial

        with _quietly(self.notes):
            for run in self.runs:
                metric_trial.check_specs(run.spec, dry_run=True)
                if run.states is None:
                    self.notes.add("the instances rest on answers, so no metric was tried")
                elif untried := metric_trial.try_metrics(run.spec, run.states, dry_run=True):
                    names = (each.rpartition(".")[2] for each in untried)
                    self.notes.add("these metrics cannot be tried without a real run", *names)

    def to_json(self, limit: int | None = None) -> dict[str, Any]:
        """With ``limit``, the lists hold only that many of each run. The totals count them all."""
        from helm.common.general import asdict_without_nones

        def listed(run: PlannedRun, calls: bool) -> list[dict[str, Any]]:
            return [
                {
                    "run": run.spec.name,
                    "instance_id": each.instance and each.instance.id,
                    "request": asdict_without_nones(each.request),
                    "data": flatten(each.instance and each.instance.data),
                }
                | ({"caller": each.caller} if calls else {})
                for each in [each for each in run.requests if bool(each.caller) == calls][:limit]
            ]

        def totals(requests: int, tokens: int | None) -> dict[str, Any]:
            return {"num_requests": requests, "num_prompt_tokens": tokens}

        return {
            "runs": [
                {"name": run.spec.name} | totals(len(run.requests), run.num_prompt_tokens)
                for run in self.runs
            ],
            "requests": [each for run in self.runs for each in listed(run, calls=False)],
            "model_calls": [each for run in self.runs for each in listed(run, calls=True)],
            **totals(self.num_requests, self.num_prompt_tokens),
            "tokens_are_estimated": self.tokens_are_estimated,
            "notes": self.notes.as_list(),
        }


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
    try_metrics: bool = True,
) -> Preview:
    """Build the requests of run ``entries``, and of those in ``conf_paths``, without sending any.

    ``models`` take the place of each entry's own model. The other arguments are ``helm-run``'s.
    No run is written; a scenario that downloads its data keeps that under ``output_path``. This
    extends the process's HELM, as ``install()`` does.

    Raises ``CompatError`` for whatever would stop the runs before their requests::

        result = preview("simple_mcqa:adapter=hints.Suggest,args.letter=A+B")
        print(result.runs[0].requests[0].request.prompt, result.num_prompt_tokens)
    """
    patching.install(patches.PATCHES)
    from helm.benchmark.config_registry import register_configs_from_directory
    from helm.benchmark.runner import set_benchmark_output_path

    from compat.helm.adapting.stand_in_services import LocalTokenizers, captured_log

    notes, tokenizers = Notes(), LocalTokenizers()
    with _quietly(notes):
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
    result = Preview(runs, notes, bool(tokenizers.estimated))
    if try_metrics:
        result.try_metrics()
    return result


@contextmanager
def _quietly(notes: Notes) -> Iterator[None]:
    """HELM's warnings become notes, and a failure within HELM becomes one message."""
    from compat.helm.adapting.stand_in_services import captured_log

    try:
        with captured_log() as warnings, redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        if isinstance(error, CompatError) or is_in_authors_code(error):
            raise
        raise CompatError(f"HELM cannot build the run: {in_a_line(error)}") from error
    for warning in warnings:
        notes.add(warning)


def register_built_in_models() -> None:
    """Register HELM's own models, unless this process has."""
    from unittest.mock import patch

    import yaml
    from helm.benchmark.config_registry import register_builtin_configs_from_helm_package
    from helm.benchmark.model_deployment_registry import DEPLOYMENT_NAME_TO_MODEL_DEPLOYMENT

    if DEFAULT_MODEL not in DEPLOYMENT_NAME_TO_MODEL_DEPLOYMENT:
        # HELM's choice of YAML reader takes a second over them.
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
        methods.import_module(plugin)


def _read_entries(entries: Sequence[str], conf_paths: Sequence[str]) -> list[Any]:
    from helm.benchmark.presentation.run_entry import RunEntry, read_run_entries

    def is_conf(entry: str) -> bool:
        return entry.endswith(".conf") and "=" not in entry

    found = []
    for path in [*conf_paths, *filter(is_conf, entries)]:
        with in_file(path):
            Path(path).read_bytes()
            try:
                found += read_run_entries([path]).entries
            except Exception as error:  # From the parser of HOCON, or from dacite.
                raise CompatError(f"not a conf file of run entries: {error}") from None
    found += [RunEntry(each, priority=1, groups=None) for each in entries if not is_conf(each)]
    if not found:
        raise CompatError("give a run entry, such as simple_mcqa, or a conf file that has some")
    return found


def _with_models(entries: list[Any], models: Sequence[str], notes: Notes) -> list[Any]:
    from helm.common.object_spec import parse_object_spec

    named = []
    for entry in entries:
        given, chosen = parse_object_spec(entry.description).args, models
        if not chosen and ("/" in str(given.get("model")) or "model_deployment" in given):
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

    with _importing_only({entry.description.partition(":")[0] for entry in entries}):
        specs = run_entries_to_run_specs(entries, max_eval_instances=max_eval_instances)
    specs = [runners.checked_spec(spec) for spec in specs]
    run_names.refuse_shared(specs)
    return [spec for number, spec in enumerate(specs) if spec not in specs[:number]]


def _importing_only(names: set[str]) -> Any:
    """HELM imports every run spec function to find one, which takes most of a second."""
    from unittest.mock import patch

    from helm.benchmark import run_spec, run_specs

    def missing() -> set[str]:
        return names - {FROM_FILE, *run_spec._REGISTERED_RUN_SPEC_FUNCTIONS}

    for file in Path(run_specs.__path__[0]).glob("*.py") if missing() else ():
        defined = re.findall(r'@run_spec_function\("(.*?)"\)', file.read_text(encoding="utf-8"))
        if names.intersection(defined):
            importlib.import_module(f"{run_specs.__name__}.{file.stem}")
    return nullcontext() if missing() else patch.object(run_spec, "discover_run_spec_functions")


def _plan(spec: Any, tokenizers: Any, output_path: str, notes: Notes) -> PlannedRun:
    """The steps of ``Runner.run_one`` that come before the requests."""
    from helm.benchmark.adaptation.adapters.adapter_factory import AdapterFactory
    from helm.benchmark.data_preprocessor import DataPreprocessor
    from helm.benchmark.window_services.tokenizer_service import TokenizerService

    service = TokenizerService(tokenizers)
    calls = model_calls.ModelCalls(None, service)
    run = ActiveRun(spec, calls)
    with model_calls.recording(calls, service), running(run):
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
        return [PlannedRequest(c.request, instance, count(c.request), c.caller) for c in made]

    requests = calls_for(None, None)
    for position, state in enumerate(states):
        requests += calls_for(position, state.instance)
        requests.append(PlannedRequest(state.request, state.instance, count(state.request)))
    return PlannedRun(spec, requests, None if run.rests_on_placeholders else states)


def _instances(spec: Any, output_path: str) -> Any:
    from helm.benchmark.runner import downsample_eval_instances
    from helm.benchmark.scenarios.scenario import EVAL_SPLITS, create_scenario, with_instance_ids

    scenario = create_scenario(spec.scenario_spec)
    folder = Path(output_path, "scenarios", scenario.name)
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        instances = scenario.get_instances(str(folder))
    finally:
        for each in new_folders:
            with suppress(OSError):  # It holds the scenario's download.
                each.rmdir()
    if any(instance.id is None for instance in instances):
        instances = with_instance_ids(instances)
    if (most := spec.adapter_spec.max_eval_instances) is None:
        return instances
    return downsample_eval_instances(instances, most, spec.adapter_spec.eval_splits or EVAL_SPLITS)
