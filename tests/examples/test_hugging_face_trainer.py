import copy
import runpy
from pathlib import Path

import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from tests.encoders import SIZES

EXAMPLE = Path(__file__).parents[2] / "examples/hugging_face_trainer.py"


def summed(outputs, labels, num_items_in_batch=None):
    return cross_entropy(outputs.logits, labels, reduction="sum") / num_items_in_batch


@pytest.mark.parametrize(
    ("kind", "accumulation", "own_loss"),
    [("Bert", 1, None), ("Bert", 2, None), ("Bert", 2, summed), ("Electra", 2, None)],
)
def test_a_step_of_the_trainer_is_a_step_of_fgm(kind, accumulation, own_loss, tmp_path):
    torch.manual_seed(0)
    no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    settings = {"vocab_size": 9, "initializer_range": 0.5, **SIZES, **no_dropout}
    config = getattr(transformers, f"{kind}Config")(**settings)
    model = getattr(transformers, f"{kind}ForSequenceClassification")(config).double()
    tokens = torch.tensor([[1, 2, 3], [4, 5, 0], [6, 0, 0], [7, 8, 1]])
    rest = {"attention_mask": (tokens != 0).long(), "labels": torch.tensor([0, 1, 1, 0])}

    plain = copy.deepcopy(model)
    x = plain.get_input_embeddings()(tokens)
    clean = plain(inputs_embeds=x, **rest).loss
    (g,) = torch.autograd.grad(clean, x, retain_graph=True)
    (clean + plain(inputs_embeds=x + g / g.norm(dim=(1, 2), keepdim=True), **rest).loss).backward()
    torch.optim.SGD(plain.parameters(), 0.1).step()

    if accumulation > 1:
        model.gradient_checkpointing_enable()
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=1, optim="sgd", learning_rate=0.1, max_grad_norm=0, use_cpu=True,
        per_device_train_batch_size=4 // accumulation, gradient_accumulation_steps=accumulation,
        save_strategy="no", report_to=[], disable_tqdm=True,
    )  # fmt: skip
    rows = [{"input_ids": tokens[i]} | {key: rest[key][i] for key in rest} for i in range(4)]
    trainer = runpy.run_path(EXAMPLE)["AdversarialTrainer"](
        model, arguments, train_dataset=rows, compute_loss_func=own_loss
    )
    assert trainer.train().training_loss == pytest.approx(clean.item())
    assert_close(model.state_dict(), plain.state_dict())
