"""Everything that the extension changes in HELM, in the order it is applied.

A ``Wrap`` has calls go through a function of ours. A ``Patch`` replaces an object. The comment
above each gives its reason.
"""

from compat.helm import (
    active_run,
    adapters,
    entries,
    entry_syntax,
    fields,
    messages,
    metrics,
    page,
    runners,
    subclasses,
)
from compat.helm.activation import SUMMARIZER, Patch, Wrap

_ADAPTERS = "helm.benchmark.adaptation.adapters"
_ANNOTATION = "helm.benchmark.annotation_executor"
_DISPLAY = "helm.benchmark.presentation.run_display"
_EXPANDERS = "helm.benchmark.run_expander"
_RUNNER = "helm.benchmark.runner"


def _runner_patches(module: str, runner: str) -> list[Patch]:
    """The REEval runner repeats the body of ``Runner.run_one``, so it needs the same patches."""
    return [
        # Refuse a bad method, bad args or a taken name before the scenario loads.
        Wrap(module, f"{runner}.run_one", runners.check_run_first),
        # Write args as text for the run page, the calls to the model, and instances' classes.
        Wrap(module, "asdict_without_nones", runners.adjust_written_json),
        # Metrics choose how to score by the method's name, and score_by needs their results.
        Wrap(module, "create_metric", runners.observe_metrics),
        # The instance cache reads every subclass as its base class.
        Patch(module, "dacite", subclasses.read_with_classes),
    ]


_FIELDS = [
    # Add data.
    Patch("helm.benchmark.scenarios.scenario", "Instance", fields.add_data),
    # Add args and behaves_like.
    Patch("helm.benchmark.adaptation.adapter_spec", "AdapterSpec", fields.add_args),
    # Keep the new fields, args as text, and the fields of subclasses and perturbations.
    Patch("helm.common.codec", "_converter", fields.rebuild_converter),
    # Perturbations build a plain Input and Output, whatever class the original had.
    Patch(
        "helm.benchmark.augmentations.perturbation",
        "Perturbation",
        subclasses.keep_in_perturbations,
    ),
]

_RUN_ENTRIES = [
    # HELM splits JSON at its commas, and takes text such as 007 for a number.
    Wrap("helm.common.object_spec", "parse_object_spec", entry_syntax.keep_args_as_text),
    # HELM refuses a conf file with a byte-order mark, and does not name a bad one.
    Wrap("helm.benchmark.presentation.run_entry", "read_run_entries", entries.read_conf_as_utf8),
    # Add from_file. HELM versions before 0.5.12 load no plugins.
    Wrap("helm.benchmark.run_spec", "get_run_spec_function", entries.find_more_functions),
    # Take adapter, args, lift_data and score_by from the entry, and record behaves_like.
    Wrap("helm.benchmark.run_spec_factory", "construct_run_specs", entries.expand_entry),
    # This expander takes no text, and its error does not say what it takes.
    Wrap(_EXPANDERS, "InstructionsRunExpander.expand", entries.take_text_as_instructions),
    # These two fail on a method that they do not know.
    Wrap(_EXPANDERS, "FollowFormatInstructionsRunExpander.expand", adapters.show_to_expander),
    Wrap(_EXPANDERS, "OutputFormatInstructions.expand", adapters.show_to_expander),
]

_RUNNING = [
    # A mistake in a run entry would be the last line of a long traceback.
    Patch(_RUNNER, "traceback", messages.shorten_tracebacks),
    # Refuse a bad method, a bad metric or a shared name before the first run starts.
    Wrap(_RUNNER, "Runner.run_all", runners.check_all_first),
    # Make the same checks before a job is submitted, and check that workers get the extension.
    Wrap("helm.benchmark.slurm_runner", "SlurmRunner.run_all", runners.check_before_slurm),
    *_runner_patches(_RUNNER, "Runner"),
    *_runner_patches("helm.benchmark.reeval_runner", "REEvalRunner"),
    # Fill in data for lift_data, while the references are still as the scenario made them.
    Wrap("helm.benchmark.data_preprocessor", "DataPreprocessor.preprocess", metrics.lift_data),
    # Build the class that method names, and check what the adapter returns.
    Patch(f"{_ADAPTERS}.adapter_factory", "AdapterFactory.get_adapter", runners.build_adapters),
    # HELM would send a request that the adapter has answered, and overwrite the result.
    Wrap("helm.benchmark.executor", "Executor.process", active_run.keep_results),
    # Each further trial would keep the answer to the first.
    Wrap(
        f"{_ADAPTERS}.in_context_learning_adapter",
        "InContextLearningAdapter._add_trials",
        active_run.ask_again_in_trials,
    ),
    # This client reads only the prompt, so a chat or multimedia request gets no completion.
    Wrap("helm.clients.simple_client", "SimpleClient.make_request", active_run.answer_chats),
    # The estimate would omit the requests of call_model, and count answered ones.
    Wrap("helm.benchmark.metrics.dry_run_metrics", "DryRunMetric.evaluate", active_run.estimate),
    # Annotators replace what the adapter put in annotations.
    Wrap(_ANNOTATION, "AnnotationExecutor.execute", runners.keep_adapter_annotations),
    # Let an annotator, such as a judge, use call_model for the instance at hand.
    Wrap(_ANNOTATION, "AnnotationExecutor.process", active_run.connect_annotators),
]

_SUMMARIZING = [
    # Name the file of a bad value, and rewrite args that would blank the run page.
    Wrap(SUMMARIZER, "Summarizer.read_run", page.read_run_for_page),
    # A release finds its runs by name alone.
    Wrap(SUMMARIZER, "Summarizer.read_runs", page.refuse_across_suites),
    # Runs that differ in method, args or the version of their file would be averaged.
    Wrap(SUMMARIZER, "Summarizer.create_group_table", page.split_rows),
    # No schema can list the stats of score_by, since the data decides the categories.
    Wrap(SUMMARIZER, "Summarizer.check_metrics_defined", page.describe_categories),
    # Add a table for each score_by.
    Wrap(SUMMARIZER, "Summarizer.create_group_tables_by_subgroup", page.add_tables),
    Wrap(SUMMARIZER, "Summarizer.create_group_tables_by_metric_group", page.add_tables),
    # Say how the split rows differ.
    Wrap(SUMMARIZER, "unique_simplification", page.label_rows),
    # A cell needs one stat, so merge those of perturbations that differ only in kept fields.
    Wrap(SUMMARIZER, "get_unique_stat_by_matcher", page.merge_perturbations),
    # HELM chooses which requests to show by the name of the method.
    Wrap(_DISPLAY, "write_run_display_json", adapters.show_to_display),
    # The page hides fields that it does not know, but lists annotations by JSON path.
    Wrap(_DISPLAY, "_read_scenario_state", page.list_data_as_annotations),
    # Tooltips come from HELM's source, which lacks the new fields.
    Wrap("helm.benchmark.presentation.schema", "get_adapter_fields", page.describe_new_fields),
]

PATCHES = [*_FIELDS, *_RUN_ENTRIES, *_RUNNING, *_SUMMARIZING]
