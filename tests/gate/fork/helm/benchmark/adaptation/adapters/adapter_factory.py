from helm.benchmark.adaptation.adapters.adapter import Adapter
from helm.benchmark.runner import ADAPT_CHAT, ADAPT_GENERATION


class AdapterFactory:
    @staticmethod
    def get_adapter(spec, tokenizer_service):
        if spec.method in (ADAPT_CHAT, ADAPT_GENERATION):
            return Adapter(tokenizer_service)
        raise ValueError(f"no adapter for {spec.method}")
