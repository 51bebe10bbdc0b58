"""Run helm-run and helm-summarize of the release on the import path, in the working directory."""

import dataclasses
import json
import sys
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from PIL import Image

from compat.schemas.probe import isolation

isolation.go_offline()
isolation.install_stand_ins()

from scripts.legacy import parts, run_specs, scenarios  # noqa: E402
from scripts.legacy.perturbations import DIALECT_FILE  # noqa: E402
from scripts.legacy.plan import PLAN, SUITE, WITH_LEADERBOARD  # noqa: E402
from scripts.legacy.release import VERSION, benchmark, since  # noqa: E402


def command(name: str, *arguments: str) -> None:
    sys.argv = [name, *arguments]
    distribution("crfm-helm").entry_points[name].load()()


def helm_run(names: list[str], *arguments: str) -> None:
    for name in names:
        if since("0.5.0"):
            benchmark("run_spec").run_spec_function(name)(getattr(run_specs, name))
        else:
            benchmark("run_specs").CANONICAL_RUN_SPEC_FUNCS[name] = getattr(run_specs, name)
    entries = [{"description": f"{name}:model=simple/model1", "priority": 1} for name in names]
    Path("entries.conf").write_text(json.dumps({"entries": entries}))
    # Without --local, the oldest releases send their requests to a remote proxy.
    by_release = "--cache-instances" if since("0.2.3") else "--local"
    options = f"--conf-paths entries.conf --suite {SUITE} -m 10 -n 1 --exit-on-error {by_release}"
    command("helm-run", *options.split(), *arguments)


def use_local_model() -> None:
    clients = "helm.clients" if since("0.5.0") else "helm.proxy.clients"
    import_module(f"{clients}.simple_client").SimpleClient.make_request = parts.make_request
    service = benchmark("window_services.tokenizer_service").TokenizerService
    service.tokenize, service.decode = parts.tokenize, parts.decode


def ask_for_json() -> None:
    from helm.common.response_format import ResponseFormat

    executor = benchmark("executor").Executor
    process = executor.process
    wanted = ResponseFormat(json_schema={"type": "object", "additionalProperties": False})

    def process_with_format(self: Any, state: Any) -> Any:
        if state.request.random:
            request = dataclasses.replace(state.request, response_format=wanted)
            state = dataclasses.replace(state, request=request)
        return process(self, state)

    executor.process = process_with_format


def run_adaptively() -> None:
    runner = benchmark("reeval_runner")
    difficulties = [
        {"request.prompt": f"Input: {instance.input.text}\nOutput:", "z": index / 4}
        for index, instance in enumerate(scenarios.Adaptive().get_instances())
    ]
    runner.load_dataset = lambda name, split: difficulties
    runner.REEvalRunner._estimate_model_ability = lambda self, old_ability, **_: old_ability + 0.25
    helm_run(["adaptive"], "--runner-class-name", f"{runner.__name__}.REEvalRunner")


def main() -> None:
    Path("media").mkdir()
    Image.new("RGB", (8, 8), "red").save("media/buoy.png")
    Path(DIALECT_FILE).write_text(json.dumps({"sure": ["certain"]}))
    Path("prod_env").mkdir()
    Path("prod_env/credentials.conf").touch()
    use_local_model()
    if since("0.5.5"):
        ask_for_json()
    helm_run([name for name in PLAN[VERSION] if name != "adaptive"])
    if "adaptive" in PLAN[VERSION]:
        run_adaptively()
    command("helm-summarize", "--suite", SUITE, "-n", "1")
    if VERSION in WITH_LEADERBOARD:
        command("helm-summarize", "--release", "r1", "--suites", SUITE, "-n", "1")


if __name__ == "__main__":
    main()
