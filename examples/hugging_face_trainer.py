"""Adversarial training in Hugging Face's `Trainer`: use `AdversarialTrainer` in its place."""

from functools import cached_property
from typing import Any

from torch import Tensor, nn
from transformers import Trainer

from a3net import Adversary


class AdversarialTrainer(Trainer):
    @cached_property
    def adversary(self) -> Adversary:
        # `model_wrapped` is the model as it is run, in DistributedDataParallel if that is used.
        return Adversary(self.model_wrapped, {"bert.embeddings.word_embeddings": 1.0}, kind="fgm")

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None
    ) -> Tensor:
        model.train()
        inputs = self._prepare_inputs(inputs)

        def loss() -> Tensor:
            with self.compute_loss_context_manager():
                return self.compute_loss(model, dict(inputs))  # a copy: it may take the labels out

        share = 1 / self.current_gradient_accumulation_steps
        mask, scaler = inputs.get("attention_mask"), self.accelerator.scaler
        return share * self.adversary.backward(loss, mask=mask, scaler=scaler, scale=share)
