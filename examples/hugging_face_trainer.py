"""Adversarial training in Hugging Face's `Trainer`: use `AdversarialTrainer` in its place."""

from functools import cached_property
from typing import Any

from torch import Tensor, nn
from transformers import Trainer

from a3net import Adversary


class AdversarialTrainer(Trainer):
    @cached_property
    def adversary(self) -> Adversary:
        embeddings = self.model.get_input_embeddings()
        target = next(name for name, module in self.model.named_modules() if module is embeddings)
        # `model_wrapped` is the model as it is run, in DistributedDataParallel if that is used.
        return Adversary(self.model_wrapped, {target: 1.0}, kind="fgm")

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None
    ) -> Tensor:
        model.train()
        inputs = self._prepare_inputs(inputs)
        # Trainer leaves a `compute_loss_func` to take its own share of the accumulated batch. A
        # model's loss may divide by the count or ignore it, so it gets an average part's count.
        parts = 1 if self.compute_loss_func else self.current_gradient_accumulation_steps
        count = None if num_items_in_batch is None else num_items_in_batch / parts

        def loss() -> Tensor:
            with self.compute_loss_context_manager():
                # A copy of the inputs, as it may take the labels out.
                return self.compute_loss(model, dict(inputs), num_items_in_batch=count)

        mask, scaler = inputs.get("attention_mask"), self.accelerator.scaler
        return self.adversary.backward(loss, mask=mask, scaler=scaler, scale=1 / parts) / parts
