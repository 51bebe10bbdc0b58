"""Reading, writing, checking and migrating, beside HELM 0.5.16. Run it with `tox -e speed`."""

import argparse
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
OURS = "from compat import load, migrate, to_json"
OUR_CHECK = (
    "from compat.conformance.check import check_file",
    "assert not check_file(path).problems",
)


def compare(work: str, file: str, helm: Cost, ours: Cost) -> None:
    print_row(work, file, helm, ours, f"{helm.seconds / ours.seconds:.1f}x")


def codec(path: Path, file: str, repeats: int) -> None:
    def cost(setup: str, statement: str) -> Cost:
        return measure(setup, statement, path, repeats)

    compare("Typed read", file, cost(HELM, HELM_READ), cost(OURS, "made = load(path)"))
    write = cost(HELM + HELM_READ, HELM_WRITE)
    compare("Write", file, write, cost(f"{OURS}; made = load(path)", "text = to_json(made)"))
    dacite = cost(HELM, DACITE_READ)
    both = Cost(dacite.seconds + write.seconds, max(dacite.megabytes, write.megabytes))
    compare("`check`", file, both, cost(*OUR_CHECK))
    print_row("dacite alone", file, dacite, "", "")
    print_row("Floor: `json.loads`", file, cost("", "raw = json.load(open(path))"), "", "")
    floor = cost(MSGSPEC, "made = decoder.decode(open(path, 'rb').read())")
    print_row("Floor: typed msgspec", file, floor, "", "")


def migration(path: Path, file: str, repeats: int) -> None:
    helm = measure(
        HELM, f"{HELM_READ}; open('out.json', 'w').write(codec.to_json(made))", path, repeats
    )
    compare("`migrate`", file, helm, measure(OURS, "assert migrate(path, 'out').ok", path, repeats))


def importing(folder: Path, repeats: int) -> None:
    path = min(inputs.CORPUS.glob("0.5.16/runs/*/*/run_spec.json"))
    copy = folder / path.name
    copy.write_bytes(path.read_bytes())
    helm = measure("", "import helm.common.codec", copy, repeats)
    ours = measure("", "import compat; compat.load(path)", copy, repeats)
    compare("Import", "a run spec", helm, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codec", type=int, nargs="*", default=[40, 400], metavar="MB")
    parser.add_argument("--migrate", type=int, nargs="*", default=[100, 1000], metavar="MB")
    options = parser.parse_args()
    print_row("Work", "File", "Beside", "helm-compat", "Speed-up")
    print_row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        folder.mkdir()
        importing(folder, repeats=5)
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
                            3 if megabytes <= 100 else 1,
                        )
                        (folder / name).unlink()


if __name__ == "__main__":
    main()
