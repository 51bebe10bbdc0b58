"""What a model was sent and what it answered."""

from dataclasses import field
from typing import Any, Optional

from compat.model.instances import MultimediaObject
from compat.model.record import Record, Score, Text, record


@record
class ImageGenerationParameters(Record):
    """The size and settings of images that a model is asked to make."""

    output_image_width: Optional[int] = None
    output_image_height: Optional[int] = None
    guidance_scale: Optional[float] = None
    diffusion_denoising_steps: Optional[int] = None


@record
class ResponseFormat(Record):
    """The JSON Schema that an answer must follow."""

    json_schema: Optional[dict[str, Any]] = None


@record
class Request(Record):
    """One prompt and the settings that it was sent with."""

    model_deployment: str = ""
    model: str = ""
    embedding: bool = False
    prompt: Text = ""
    temperature: float = 1.0
    num_completions: int = 1
    top_k_per_token: int = 1
    max_tokens: int = 100
    stop_sequences: list[str] = field(default_factory=list)
    echo_prompt: bool = False
    top_p: float = 1
    presence_penalty: float = 0
    frequency_penalty: float = 0
    random: Optional[str] = None
    messages: Optional[list[dict[str, Text]]] = None
    multimodal_prompt: Optional[MultimediaObject] = None
    image_generation_parameters: Optional[ImageGenerationParameters] = None
    response_format: Optional[ResponseFormat] = None


@record
class Token(Record):
    """One token of a completion. Up to 0.4.0, HELM stored ``top_logprobs``."""

    text: Text
    logprob: Score
    top_logprobs: Optional[dict[str, Score]] = None


@record
class Thinking(Record):
    """The reasoning that a model gave before its answer."""

    text: Optional[Text] = None


@record
class GeneratedOutput(Record):
    """One completion."""

    text: Text
    logprob: Score
    tokens: list[Token]
    finish_reason: Optional[dict[str, Any]] = None
    multimodal_content: Optional[MultimediaObject] = None
    thinking: Optional[Thinking] = None


@record
class ErrorFlags(Record):
    """Whether a failed request may be tried again, and whether it ends the run."""

    is_retriable: Optional[bool] = None
    is_fatal: Optional[bool] = None


@record
class RequestResult(Record):
    """What came back for a request: completions, an embedding or an error."""

    success: bool
    embedding: list[float]
    completions: list[GeneratedOutput]
    cached: bool
    request_time: Optional[float] = None
    request_datetime: Optional[int] = None
    error: Optional[str] = None
    error_flags: Optional[ErrorFlags] = None
    batch_size: Optional[int] = None
    batch_request_time: Optional[float] = None
