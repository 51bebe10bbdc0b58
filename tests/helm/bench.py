"""Runs and summarizes inside the test process, through the functions behind HELM's commands."""

import json

from helm.benchmark import run as helm_run
from helm.benchmark.presentation import summarize
from helm.benchmark.presentation.run_entry import RunEntry
from helm.common.authentication import Authentication

from tests.helm import probes
from tests.helm.environments import read, table_rows

FLAGS = ("dry_run", "skip_instances", "cache_instances", "cache_instances_only")


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.suite = folder / "out" / "runs" / "suite"
        probes.LOADS.clear()
        probes.PROMPTS.clear()

    def run(self, *run_specs, **options):
        defaults = dict.fromkeys((*FLAGS, "skip_completed_runs"), False) | {"suite": "suite"}
        helm_run.run_benchmarking(
            list(run_specs),
            auth=Authentication(""),
            url=None,
            local_path="prod_env",
            num_threads=1,
            output_path="out",
            exit_on_error=True,
            **defaults | {"runner_class_name": None} | options,
        )

    def specs(self, *entries, **options):
        """The run specs that helm-run makes of run entries."""
        entries = [RunEntry(entry, priority=1, groups=None) for entry in entries]
        return helm_run.run_entries_to_run_specs(entries, **options)

    def summarize(self, suites=None, perturbation=None, win_rates=False, **group_fields):
        metric = {"name": "exact_match", "split": "test", "perturbation_name": perturbation}
        names = ("first", "second", "third", "fourth")
        groups = [{"name": name, "metric_groups": ["score"]} for name in names]
        groups.append({"name": "all", "subgroups": ["first", "second"]})
        schema = {
            "metrics": [{"name": "exact_match", "lower_is_better": False}],
            "perturbations": [{"name": "accent"}],
            "metric_groups": [
                {"name": "score", "metrics": [metric], "hide_win_rates": not win_rates}
            ],
            "run_groups": [group | group_fields for group in groups],
        }
        (self.folder / "schema.yaml").write_text(json.dumps(schema))
        where = ("release", suites, None) if suites else (None, None, "suite")
        summarize.Summarizer(*where, "schema.yaml", "out", False, 1, True).run_pipeline(False)

    def read(self, *path):
        return read(self.suite.joinpath(*path))

    def rows(self, group="first"):
        return table_rows(self.suite, group)

    def stat(self, run, name):
        unperturbed = (s for s in self.read(run, "stats.json") if "perturbation" not in s["name"])
        (stat,) = [stat for stat in unperturbed if stat["name"]["name"] == name]
        return stat
