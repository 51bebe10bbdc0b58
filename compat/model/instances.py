"""What a scenario asks: instances, their references and their media."""

from dataclasses import field
from typing import Any, Optional, Union

from compat.model.perturbations import PerturbationDescription
from compat.model.record import Record, Text, record
from compat.values import check_data

# RULER writes numbers where HELM declares text.
InstanceId = Union[str, int]


@record
class MediaObject(Record):
    """One text, image, sound or video. A medium other than text is named by its ``location``."""

    content_type: str
    text: Optional[Text] = None
    location: Optional[str] = None

    def is_type(self, media_type: str) -> bool:
        """Whether ``content_type`` starts with this type, such as "image" for "image/png"."""
        return self.content_type.partition("/")[0] == media_type


@record
class MultimediaObject(Record):
    """A sequence of texts and other media."""

    media_objects: list[MediaObject] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The texts among the media, joined with nothing between them."""
        texts = (medium.text for medium in self.media_objects if medium.is_type("text"))
        return "".join(text for text in texts if isinstance(text, str))


@record
class Input(Record):
    """The question of an instance: text, media or chat messages."""

    text: Text = ""
    multimedia_content: Optional[MultimediaObject] = None
    messages: Optional[list[dict[str, Text]]] = None


@record
class Output(Record):
    """The content of a reference."""

    text: Text = ""
    multimedia_content: Optional[MultimediaObject] = None


@record
class Reference(Record):
    """A possible answer. The tag "correct" marks a right one."""

    output: Output
    tags: list[Text]
    num_human_answered: Optional[int] = field(default=None, kw_only=True)

    @property
    def is_correct(self) -> bool:
        return "correct" in self.tags


@record
class Instance(Record):
    """One question with its references.

    ``data`` is a dict of nested dicts and lists whose leaves are strings and finite numbers.
    Anything else raises ``CompatError`` with its JSON path. HELM's ``extra_data`` holds any JSON.

    >>> Instance(Input("Is the pulse normal?"), [], data={"visit": {"pulse": 64}}).data
    {'visit': {'pulse': 64}}
    """

    input: Input
    references: list[Reference]
    split: Optional[str] = None
    sub_split: Optional[Text] = None
    id: Optional[InstanceId] = None
    perturbation: Optional[PerturbationDescription] = None
    contrast_inputs: Optional[list[Input]] = None
    contrast_references: Optional[list[list[Reference]]] = None
    extra_data: Optional[dict[str, Any]] = None
    data: Optional[dict[str, Any]] = None

    def __post_init__(self) -> None:
        check_data(self.data)

    @property
    def all_correct_references(self) -> list[Reference]:
        return [reference for reference in self.references if reference.is_correct]

    @property
    def first_correct_reference(self) -> Optional[Reference]:
        return next(iter(self.all_correct_references), None)
