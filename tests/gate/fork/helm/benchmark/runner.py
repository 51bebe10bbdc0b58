from dataclasses import dataclass, field

import an_absent_library
import torch

ADAPT_GENERATION = "generation"
ADAPT_CHAT = "chat"
DEVICE = torch.device(an_absent_library.DEFAULT)


@dataclass(frozen=True)
class AdapterSpec:
    method: str = ""
    model: str = ""
    max_tokens: int = 100
    stop_sequences: list[str] = field(default_factory=list, hash=False)


@dataclass(frozen=True)
class RunSpec:
    name: str
    adapter_spec: AdapterSpec
