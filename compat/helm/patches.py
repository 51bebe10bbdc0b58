"""Everything that the extension changes in HELM, with the reason, in the order it is applied.

A ``Wrap`` has calls go through a function of ours. A ``Patch`` replaces an object.
"""

from compat.helm import (
    active_run,
    adapters,
    checks,
    entries,
    entry_syntax,
    fields,
    metrics,
    mistakes,
    page,
    runners,
    subclasses,
)
from compat.helm.activation import SUMMARIZER, Patch, Wrap

_RUNNER = "helm.benchmark.runner"
_REEVAL_RUNNER = "helm.benchmark.reeval_runner"
_EXPANDERS = "helm.benchmark.run_expander"
_DISPLAY = "helm.benchmark.presentation.run_display"


def _runner_patches(module: str, runner: str) -> list[Patch]:
    """The REEval runner repeats the body of ``Runner.run_one``, so it needs the same patches."""
    return [
        Wrap(
            module,
            f"{runner}.run_one",
            runners.check_run_first,
            "Refuse a bad method, bad args or a taken name before the scenario loads.",
        ),
        Wrap(
            module,
            "asdict_without_nones",
            runners.adjust_written_json,
            "Write args as text for the run page, the calls to the model, and instances' classes.",
        ),
        Wrap(
            module,
            "create_metric",
            runners.observe_metrics,
            "Metrics choose how to score by the method's name, and score_by needs their results.",
        ),
        Patch(
            module,
            "dacite",
            subclasses.read_with_classes,
            "The instance cache reads every subclass as its base class.",
        ),
    ]


PATCHES = [
    # The fields
    Patch("helm.benchmark.scenarios.scenario", "Instance", fields.add_data, "Add data."),
    Patch(
        "helm.benchmark.adaptation.adapter_spec",
        "AdapterSpec",
        fields.add_args,
        "Add args and behaves_like.",
    ),
    Patch(
        "helm.common.codec",
        "_converter",
        fields.rebuild_converter,
        "Keep the new fields, args as text, and the fields of subclasses and perturbations.",
    ),
    Patch(
        "helm.benchmark.augmentations.perturbation",
        "Perturbation",
        subclasses.keep_in_perturbations,
        "Perturbations build a plain Input and Output, whatever class the original had.",
    ),
    # From run entries to run specs
    Wrap(
        "helm.common.object_spec",
        "parse_object_spec",
        entry_syntax.keep_args_as_text,
        "It splits JSON at its commas, and takes text such as 007 for a number.",
    ),
    Wrap(
        "helm.benchmark.presentation.run_entry",
        "read_run_entries",
        entries.read_conf_as_utf8,
        "It refuses a conf file with a byte-order mark, and does not name a bad one.",
    ),
    Wrap(
        "helm.benchmark.run_spec",
        "get_run_spec_function",
        entries.find_more_functions,
        "Add from_file. HELM versions before 0.5.12 load no plugins.",
    ),
    Wrap(
        "helm.benchmark.run_spec_factory",
        "construct_run_specs",
        entries.expand_entry,
        "Take adapter, args, lift_data and score_by from the entry, and record behaves_like.",
    ),
    Wrap(
        _EXPANDERS,
        "InstructionsRunExpander.expand",
        entries.take_text_as_instructions,
        "It takes no text, and its error does not say what it takes.",
    ),
    Wrap(
        _EXPANDERS,
        "FollowFormatInstructionsRunExpander.expand",
        adapters.show_to_expander,
        "It refuses every method but generation.",
    ),
    Wrap(
        _EXPANDERS,
        "OutputFormatInstructions.expand",
        adapters.show_to_expander,
        "It crashes on a method that it does not know.",
    ),
    # Running
    Patch(
        _RUNNER,
        "traceback",
        mistakes.shorten_tracebacks,
        "A mistake in a run entry would be the last line of a long traceback.",
    ),
    Wrap(
        _RUNNER,
        "Runner.run_all",
        runners.check_all_first,
        "Refuse a bad method, a bad metric or a shared name before the first run starts.",
    ),
    Wrap(
        "helm.benchmark.slurm_runner",
        "SlurmRunner.run_all",
        runners.check_before_hand_off,
        "Make the same checks before a job is submitted, and check that workers get the extension.",
    ),
    *_runner_patches(_RUNNER, "Runner"),
    *_runner_patches(_REEVAL_RUNNER, "REEvalRunner"),
    Wrap(
        "helm.benchmark.data_preprocessor",
        "DataPreprocessor.preprocess",
        metrics.lift_before_perturbing,
        "Fill in data for lift_data, while the references are still as the scenario made them.",
    ),
    Patch(
        "helm.benchmark.adaptation.adapters.adapter_factory",
        "AdapterFactory.get_adapter",
        checks.build_by_class_name,
        "Build the class that method names, and check what adapters hand on.",
    ),
    Wrap(
        "helm.benchmark.executor",
        "Executor.process",
        active_run.keep_results,
        "It would send a request that the adapter has answered, and overwrite the result.",
    ),
    Wrap(
        "helm.benchmark.adaptation.adapters.in_context_learning_adapter",
        "InContextLearningAdapter._add_trials",
        active_run.ask_again_in_trials,
        "Each further trial would keep the answer to the first.",
    ),
    Wrap(
        "helm.clients.simple_client",
        "SimpleClient.make_request",
        active_run.answer_chats,
        "It reads only the prompt, so a chat or multimedia request gets no completion.",
    ),
    Wrap(
        "helm.benchmark.metrics.dry_run_metrics",
        "DryRunMetric.evaluate",
        active_run.count_in_estimate,
        "The estimate would omit the requests of call_model, and count answered ones.",
    ),
    Wrap(
        "helm.benchmark.annotation_executor",
        "AnnotationExecutor.execute",
        runners.keep_adapter_annotations,
        "Annotators replace what the adapter put in annotations.",
    ),
    Wrap(
        "helm.benchmark.annotation_executor",
        "AnnotationExecutor.process",
        active_run.serve_annotators,
        "Let an annotator, such as a judge, use call_model for the instance at hand.",
    ),
    # Summarizing
    Wrap(
        SUMMARIZER,
        "Summarizer.read_run",
        page.read_run_for_page,
        "Name the file of a bad value, and rewrite args that would blank the run page.",
    ),
    Wrap(
        SUMMARIZER,
        "Summarizer.read_runs",
        page.refuse_across_suites,
        "A release finds its runs by name alone.",
    ),
    Wrap(
        SUMMARIZER,
        "Summarizer.create_group_table",
        page.split_rows,
        "Runs that differ in method, args or the version of their file would be averaged.",
    ),
    Wrap(
        SUMMARIZER,
        "Summarizer.check_metrics_defined",
        page.describe_categories,
        "No schema can list the stats of score_by, since the data decides the categories.",
    ),
    *(
        Wrap(
            SUMMARIZER,
            f"Summarizer.create_group_tables_by_{layout}",
            page.add_tables,
            "Add a table for each score_by.",
        )
        for layout in ("subgroup", "metric_group")
    ),
    Wrap(SUMMARIZER, "unique_simplification", page.label_rows, "Say how the split rows differ."),
    Wrap(
        SUMMARIZER,
        "get_unique_stat_by_matcher",
        subclasses.merge_in_cells,
        "A cell needs one stat, so merge those of perturbations that differ only in kept fields.",
    ),
    Wrap(
        _DISPLAY,
        "write_run_display_json",
        adapters.show_to_display,
        "It chooses which requests to show by the name of the method.",
    ),
    Wrap(
        _DISPLAY,
        "_read_scenario_state",
        page.list_data_as_annotations,
        "The page hides fields that it does not know, but lists annotations by JSON path.",
    ),
    Wrap(
        "helm.benchmark.presentation.schema",
        "get_adapter_fields",
        page.describe_new_fields,
        "Tooltips come from HELM's source, which lacks the new fields.",
    ),
]
