"""Few-shot examples chosen by ``data``: each question gets examples of its own topic."""

from dataclasses import dataclass

from helm.benchmark.adaptation.adapters.generation_adapter import GenerationAdapter
from helm.benchmark.scenarios.scenario import TRAIN_SPLIT


class SameTopicAdapter(GenerationAdapter):
    @dataclass
    class Args:
        shots: int = 2

    def adapt(self, instances, parallelism):
        # Only `adapt` sees every training instance.
        self.pool = [instance for instance in instances if instance.split == TRAIN_SPLIT]
        return super().adapt(instances, parallelism)

    def generate_requests(self, eval_instance, train_trial_index, training_instances):
        # `training_instances` is HELM's sample of `max_train_instances`, the same for every
        # question. Filtering it by topic would leave too few, so choose from the whole pool.
        topic = eval_instance.data["topic"]
        examples = [example for example in self.pool if example.data["topic"] == topic]
        if len(examples) < self.args.shots:
            raise ValueError(f"{topic} has {len(examples)} examples, not {self.args.shots}")
        chosen = examples[: self.args.shots]
        return super().generate_requests(eval_instance, train_trial_index, chosen)
