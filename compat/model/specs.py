"""The settings of a run."""

from dataclasses import field
from typing import Annotated, Any, Optional

from compat.model.record import NOT_IN_FILE, Record, record
from compat.model.requests import ImageGenerationParameters
from compat.values import check_args

BUILT_IN_METHODS = frozenset(
    {
        "chat",
        "ehr_instruction",
        "generation",
        "generation_multimodal",
        "language_modeling",
        "multiple_choice_joint",
        "multiple_choice_joint_chain_of_thought",
        "multiple_choice_joint_multimodal",
        "multiple_choice_separate_calibrated",
        "multiple_choice_separate_original",
        "ranking_binary",
    }
)


def is_class_name(method: str) -> bool:
    """Whether an ``AdapterSpec.method`` names a custom adapter's class."""
    return "." in method


@record
class ObjectSpec(Record):
    """A class by name, with its arguments. Nothing here imports it."""

    class_name: str
    args: dict[str, Any] = field(default_factory=dict)


@record
class ScenarioSpec(ObjectSpec):
    """The scenario class that gives a run its instances."""


@record
class MetricSpec(ObjectSpec):
    """A metric class that scores a run."""


@record
class PerturbationSpec(ObjectSpec):
    """A perturbation class that alters instances."""


@record
class AnnotatorSpec(ObjectSpec):
    """An annotator class, such as a model that judges the answers."""


@record
class Substitution(Record):
    """A text to replace in every prompt."""

    source: str
    target: str


@record
class REEvalParameters(Record):
    """Where an adaptive run starts its estimate of the model's ability."""

    model_ability: Optional[float] = None


@record
class AdapterSpec(Record):
    """How instances become requests.

    ``method`` is a built-in name or a dotted class name, which is never imported. ``args`` is a
    dict of any JSON for that class, and counts in equality.

    >>> AdapterSpec("my.Adapter", args={"budget": 1}) == AdapterSpec("my.Adapter", args={})
    False
    """

    method: str = ""
    global_prefix: str = ""
    global_suffix: str = ""
    instructions: str = ""
    input_prefix: str = "Input: "
    input_suffix: str = "\n"
    reference_prefix: str = "A. "
    reference_prefix_characters: Optional[list[str]] = None
    reference_suffix: str = "\n"
    chain_of_thought_prefix: str = ""
    chain_of_thought_suffix: str = "\n"
    output_prefix: str = "Output: "
    output_suffix: str = "\n"
    instance_prefix: str = "\n"
    substitutions: list[Substitution] = field(default_factory=list)
    max_train_instances: int = 5
    max_eval_instances: Optional[int] = None
    num_outputs: int = 5
    num_train_trials: int = 1
    num_trials: int = 1
    sample_train: bool = True
    model_deployment: str = ""
    model: str = ""
    temperature: float = 1
    max_tokens: int = 100
    stop_sequences: list[str] = field(default_factory=list)
    random: Optional[str] = None
    multi_label: bool = False
    image_generation_parameters: Optional[ImageGenerationParameters] = None
    reeval_parameters: Optional[REEvalParameters] = None
    eval_splits: Optional[list[str]] = None
    output_mapping_pattern: Optional[str] = None
    args: Optional[dict[str, Any]] = None
    # The built-in method that a custom adapter acts as.
    behaves_like: Optional[str] = None
    # Set when the file spelt `args` as JSON text, so that it is written that way again.
    args_text: Annotated[Optional[str], NOT_IN_FILE] = field(
        default=None, compare=False, kw_only=True
    )

    def __post_init__(self) -> None:
        check_args(self.args)


@record
class DataAugmenterSpec(Record):
    """Which perturbations a run applies, and to which instances."""

    perturbation_specs: list[PerturbationSpec] = field(default_factory=list)
    should_augment_train_instances: bool = False
    should_include_original_train: bool = False
    should_skip_unchanged_train: bool = False
    should_augment_eval_instances: bool = False
    should_include_original_eval: bool = False
    should_skip_unchanged_eval: bool = False
    seeds_per_instance: int = 1


@record
class RunSpec(Record):
    """The settings of a run, as in ``run_spec.json``."""

    name: str
    scenario_spec: ScenarioSpec
    adapter_spec: AdapterSpec
    metric_specs: list[MetricSpec]
    data_augmenter_spec: DataAugmenterSpec = field(default_factory=DataAugmenterSpec)
    groups: list[str] = field(default_factory=list)
    annotators: Optional[list[AnnotatorSpec]] = None
