"""Reading, writing, checking and migrating, beside HELM 0.5.16. Run it with `tox -e speed`."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import inputs
from measure import Cost, measure, print_row

FILES = {
    "state": ("scenario_state.json", inputs.write_state),
    "state, short answers": ("scenario_state.json", partial(inputs.write_state, tokens=1)),
    "stats": ("per_instance_stats.json", inputs.write_stats),
}

HELM = """
from typing import List
from helm.benchmark.adaptation.scenario_state import ScenarioState
from helm.benchmark.metrics.metric import PerInstanceStats
from helm.common import codec
import dacite
is_state = path.endswith("state.json")
cls = ScenarioState if is_state else List[PerInstanceStats]
"""
HELM_READ = "made = codec.from_json(open(path).read(), cls)"
HELM_WRITE = "text = codec.to_json(made)"
DACITE_READ = """
raw = json.load(open(path))
if is_state:
    made = dacite.from_dict(cls, raw)
else:
    made = [dacite.from_dict(PerInstanceStats, record) for record in raw]
"""
MSGSPEC = """
import gc, msgspec
from compat import model
from compat.model.shapes import Items, Leaf, Nested, field_rules
from typing import Any, Optional, Union
def typed(shape):
    if isinstance(shape, Nested):
        rules = field_rules(shape.cls).values()
        members = [(rule.name, Optional[typed(rule.shape)], None) for rule in rules]
        return msgspec.defstruct(shape.cls.__name__, members, gc=False)
    if isinstance(shape, Items):
        return list[typed(shape.item)] if shape.container is list else dict[str, typed(shape.item)]
    return Union[shape.declared] if isinstance(shape, Leaf) else Any
state, stats = Nested(model.ScenarioState), Items(list, Nested(model.PerInstanceStats))
decoder = msgspec.json.Decoder(typed(state if path.endswith("state.json") else stats))
"""
MSGSPEC_READ = "made = decoder.decode(open(path, 'rb').read())"
OURS = "from compat import load, migrate, to_json"
OUR_CHECK = (
    "from compat import check",
    "assert check(path).ok",
)
THREE_STEPS = """
format = 1
step = [
    { rename = "RequestResult.request_time", to = "seconds" },
    { add = "RequestResult.cost_usd", value = 0.0 },
    { map = "Instance.split", values = { test = "held_out", valid = "tuning" } },
]
"""


def compare(work: str, file: str, helm: Cost, ours: Cost) -> None:
    print_row(work, file, helm, ours, f"{helm.seconds / ours.seconds:.1f}x")


def codec(path: Path, file: str, rounds: int) -> None:
    ours = OURS, "made = load(path)", "text = to_json(made)"
    read, write, helm_read, helm_write = measure(
        [ours, (HELM, HELM_READ, HELM_WRITE)], path, rounds
    )
    compare("Read", file, helm_read, read)
    compare("Write", file, helm_write, write)
    floors = ("", "raw = json.load(open(path))"), (MSGSPEC, MSGSPEC_READ)
    hooks = [(OURS, f"made = load(path, '{backend}')") for backend in ("cattrs", "dacite")]
    programs = [OUR_CHECK, (HELM, DACITE_READ), *floors, *hooks]
    check, dacite, untyped, msgspec, by_cattrs, by_dacite = measure(programs, path, rounds // 2)
    compare("Read, cattrs back end", file, helm_read, by_cattrs)
    compare("Read, dacite back end", file, dacite, by_dacite)
    both = Cost(dacite.seconds + helm_write.seconds, max(dacite.megabytes, helm_write.megabytes))
    compare("`check`", file, both, check)
    for name, cost in ("`json.loads`", untyped), ("Typed msgspec", msgspec):
        print_row(f"{name} alone", file, cost, "", "")


def migration(path: Path, file: str, rounds: int) -> None:
    helm = HELM, f"{HELM_READ}; open('out.json', 'w').write(codec.to_json(made))"
    ours = OURS, "assert migrate(path, 'out').ok"
    (steps := path.parent.parent / "steps.toml").write_text(THREE_STEPS)
    carrying = OURS, f"assert migrate(path, 'out', steps={str(steps)!r}).ok"
    by_helm, plain, with_steps = measure([helm, ours, carrying], path, rounds)
    compare("`migrate`", file, by_helm, plain)
    if path.name == "scenario_state.json":
        compare("`migrate` with three steps, beside none", file, plain, with_steps)


def importing(folder: Path, rounds: int) -> None:
    path = Path(shutil.copy(min(inputs.CORPUS.glob("0.5.16/runs/*/*/run_spec.json")), folder))
    programs = ("", "import helm.common.codec"), ("", "import compat; compat.load(path)")
    compare("Import", "one run spec", *measure(programs, path, rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codec", type=int, nargs="*", default=[40], metavar="MB")
    parser.add_argument("--migrate", type=int, nargs="*", default=[100], metavar="MB")
    options = parser.parse_args()
    print_row("Work", "File", "Beside", "helm-compat", "Speed-up")
    print_row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        folder.mkdir()
        importing(folder, rounds=5)
        # 0.2.4 has every legacy trait that HELM's reader survives.
        plan = (codec, options.codec, "0.5.16"), (migration, options.migrate, "0.2.4")
        for run, sizes, release in plan:
            for megabytes in sizes:
                for label, (name, write) in FILES.items():
                    if label != "state, short answers" or megabytes == min(sizes):
                        write(folder / name, megabytes, release)
                        run(
                            folder / name,
                            f"{label}, {megabytes:,} MB",
                            4 if megabytes <= 100 else 2,
                        )
                        (folder / name).unlink()


if __name__ == "__main__":
    main()
