"""The steps that are timed. All run through training's own `TrainStep`, with its defaults."""

import itertools
from collections.abc import Callable

import torch

from a3net.models import build_model
from a3net.models.base import Model
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.batch import PackedBatch
from a3net.nn.layers import name_dropouts
from a3net.objectives.config import AdversarialConfig
from benchmarks.peers import PackageSRU, PackedLSTM, PaddedA3Net, PaddedLSTM
from pipeline.experiment.config import Config
from pipeline.training.step import TrainStep

Step = Callable[[PackedBatch], torch.Tensor]

EPSILON = {"w_p": 2e-4, "v_hat_p": 0.5e-4}
PEERS = {"sru": PackageSRU, "lstm": PackedLSTM, "lstm_padded": PaddedLSTM}
ADVERSARIAL = {
    "adversarial_fresh": AdversarialConfig(epsilon=EPSILON, masks="fresh"),
    "adversarial_shared": AdversarialConfig(epsilon=EPSILON, masks="shared"),
}


def contender(name: str, inputs: FeatureInputs, device: torch.device) -> Step:
    """The step of "ours", of a peer or of adversarial training, with a new model of its own."""
    torch.manual_seed(0)
    if name in PEERS:
        model: Model = PaddedA3Net(inputs, PEERS[name])
        name_dropouts(model)
    else:
        model = build_model(inputs)
    return training_step(model.to(device), ADVERSARIAL.get(name))


def training_step(model: Model, adversarial: AdversarialConfig | None = None) -> Step:
    """Move a batch to the model; forward, backward, clipping and AdaDelta."""
    config = Config(model=model.config, adversarial=adversarial or AdversarialConfig())
    train_step, numbers = TrainStep(model, config, total_steps=10**9), itertools.count()
    return lambda batch: train_step(batch.to(model.device), len(batch.answers), next(numbers))
