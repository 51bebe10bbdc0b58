"""How long `helm-compat preview` takes, beside a dry run and a run. It needs HELM.

Run it as `python -m benchmarks.preview [SOURCE]`. SOURCE is the folder of another version of
helm-compat, which gets a column too. Each figure is the median of five fresh processes.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENTRY = "from_file:path=rows.csv,input=question,reference=answer,model=simple/model1"
HELM_RUN = "import compat.helm; compat.helm.install(); from helm.benchmark.run import main; main()"
RUN = ["-c", HELM_RUN, "--suite", "s", "-m", "100", "--run-entries", ENTRY]
COMMANDS = {
    "preview": ["-c", "from compat.cli.main import main; main()", "preview", ENTRY],
    "helm-run --dry-run": [*RUN, "--dry-run"],
    "helm-run": RUN,
}


def seconds(arguments, folder, source):
    environment = os.environ | {"NLTK_DATA": folder, "PYTHONPATH": str(source)}
    command = [sys.executable, *arguments]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def main():
    sources = {"This version": Path(__file__).resolve().parents[1]}
    sources |= {folder: Path(folder).resolve() for folder in sys.argv[1:]}
    with tempfile.TemporaryDirectory() as folder:
        # With this folder in place, HELM downloads no nltk data.
        Path(folder, "tokenizers", "punkt_tab").mkdir(parents=True)
        Path(folder, "rows.csv").write_text("question,answer,team\n" + "Say yes,yes,app\n" * 100)
        print(f"| 100 rows | {' | '.join(sources)} |\n|---|{'---|' * len(sources)}")
        for name, arguments in COMMANDS.items():
            medians = [
                statistics.median(seconds(arguments, folder, source) for _ in range(5))
                for source in sources.values()
            ]
            print(f"| `{name}` |", *(f"{median:.1f} s |" for median in medians))


if __name__ == "__main__":
    main()
