import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load

from a3net import InputError
from a3net.config import KINDS as KINDS_OF_MODEL
from a3net.inference.model import Span
from a3net.inference.reading import Reading
from a3net.model_io import load_model
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.schema import KINDS
from pipeline.storage import Location
from pipeline.training.distributed import ProcessGroup
from pipeline.training.sampler import Sampler
from pipeline.training.trainer import Diverged, Trainer
from tests.tasks import Stop, fit, outcome, small_task, stop_at

CPU = torch.device("cpu")


def test_the_same_seed_gives_the_same_bits_and_another_does_not(sample_dataset, tmp_path):
    tasks = [small_task(tmp_path / str(i), sample_dataset, seed=s) for i, s in enumerate([0, 0, 1])]
    first, again, other = (outcome(fit(task).task.run) for task in tasks)
    assert first == again
    assert first[0] != other[0]


@pytest.mark.parametrize(
    "settings",
    [
        "train.optimizer=adadelta adversarial.masks=shared",
        "train.optimizer=adam train.average=0.9 adversarial.kind=noise",
        "model.kind=lstm_crf",
        "model.no_answer=true train.negatives=0.2 train.held_out=5",
    ],
)
@pytest.mark.long
def test_a_run_stopped_in_mid_epoch_ends_like_an_uninterrupted_one(
    settings, sample_dataset, tmp_path
):
    settings = [*settings.split(), "train.batch_size=16"]
    whole = fit(small_task(tmp_path / "whole", sample_dataset, *settings))
    task = small_task(tmp_path / "broken", sample_dataset, *settings, checkpoint_seconds=0)
    per_epoch = whole.sampler.steps_per_epoch
    with pytest.raises(Stop):
        fit(task, on_progress=stop_at(per_epoch + 15))
    assert Trainer(task, CPU).progress.step == per_epoch + 10
    assert outcome(fit(task).task.run) == outcome(whole.task.run)


def test_a_runs_time_leaves_out_compiling_also_after_a_resume(
    sample_dataset, tmp_path, monkeypatch
):
    clock = SimpleNamespace(now=0.0, time=lambda: 0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("pipeline.training.trainer.time", clock)
    task = small_task(tmp_path, sample_dataset, "adversarial=off")

    def fit_with_steps_of_a_second(**options):
        trainer, costs = Trainer(task, CPU, **options), iter([1000])

        def tick(model, batch):
            clock.now += next(costs, 1) if model.training else 0

        trainer.train_step.model.register_forward_pre_hook(tick)
        trainer.fit()

    def stop(point):
        raise Stop

    with pytest.raises(Stop):
        fit_with_steps_of_a_second(on_epoch=stop)
    fit_with_steps_of_a_second()
    result = task.run.read("result")
    assert result["seconds"] == result["steps"] - 2


@pytest.mark.parametrize("kind", ["a3net", "bidaf", "lstm_softmax", "lstm_crf"])
@pytest.mark.long
def test_every_model_learns(kind, sample_dataset, tmp_path):
    settings = f"model.kind={kind} model.hidden=16 model.embedding=16 train.epochs=6"
    settings += " train.batch_size=16 train.learning_rate=2e-2 adversarial=off"
    result = fit(small_task(tmp_path, sample_dataset, *settings.split())).task.run.read("result")
    assert result["test"]["strict"]["f1"] > 20  # one word in 23 is right by chance
    assert result["test"]["strict"]["total"] == 60


@pytest.mark.parametrize("kind", ["bidaf", "lstm_softmax", "lstm_crf"])
def test_every_target_of_a_baseline_changes_its_gradients(kind, sample_dataset, tmp_path):
    def gradients(target, epsilon):
        settings = f"model.kind={kind}", f"adversarial.epsilon.{target}={epsilon}"
        trainer = Trainer(small_task(tmp_path, sample_dataset, *settings), CPU)
        step = trainer.train_step
        step(*next(trainer.sampler.batches(0, step.model, ProcessGroup())), 0)
        return torch.cat([p.grad.flatten() for p in step.parameters])

    targets = KINDS_OF_MODEL[kind].config.TARGETS
    assert "w_p" in targets
    for target in targets:
        assert not torch.allclose(gradients(target, 0), gradients(target, 0.2), atol=1e-5)


def test_early_stopping_keeps_the_best_epoch(sample_dataset, tmp_path):
    settings = "train.epochs=30 train.patience=1 train.schedule=constant train.learning_rate=0.1"
    run = fit(small_task(tmp_path, sample_dataset, *settings.split())).task.run
    result, scores = (
        run.read("result"),
        [p["validation_fuzzy"] for p in run.read("curves")["points"]],
    )
    assert result["epochs"] == result["best_epoch"] + 1 < 30
    assert result["validation"]["fuzzy"]["f1"] == max(scores) > scores[-1]


@pytest.mark.parametrize(
    ("choice", "best", "epochs"),
    [("metric=strict", 1, 3), ("metric=cmrc", 2, 4), ("keep=last", 9, 9)],
)
def test_the_metric_chooses_the_epoch_and_stops_the_run(
    choice, best, epochs, sample_dataset, tmp_path, monkeypatch
):
    """A few exact answers in epoch 1, many near misses in epoch 2, and nothing after."""
    settings = f"train.{choice}", "train.epochs=9", "train.patience=2", "adversarial=off"
    trainer = Trainer(small_task(tmp_path, sample_dataset, *settings, "train.fraction=0.1"), CPU)
    golds = [
        answers[0] for answers in sample_dataset.split("validation").table["answers"].to_pylist()
    ]

    def read(model):
        by_epoch = [golds[:2] + ["错"] * (len(golds) - 2), [f"{gold}错" for gold in golds]]
        texts = dict(enumerate(by_epoch)).get(len(trainer.progress.curve), ["错"] * len(golds))
        return [Reading(text, [Span(0, len(text), 1.0)], 1.0) for text in texts]

    monkeypatch.setattr(trainer.evaluators["validation"], "read", read)
    trainer.fit()
    result = trainer.task.run.read("result")
    assert (result["best_epoch"], result["epochs"]) == (best, epochs)
    saved = load_model(trainer.task.run.model.local).state_dict()
    last = load(trainer.task.run.checkpoint.read_bytes())["model/embedding.weight"]
    assert torch.equal(saved["embedding.weight"], last) == (best == epochs)


def test_the_curve_shows_the_clean_loss(sample_dataset, tmp_path):
    losses = []
    for setting in "adversarial=off", "adversarial.epsilon.w_p=0.5":
        task = small_task(tmp_path, sample_dataset, setting, "train.learning_rate=1e-12")
        losses.append(fit(task).progress.curve[0]["loss"])
    assert losses[0] == pytest.approx(losses[1])


@pytest.mark.parametrize(("masks", "is_doubled"), [("shared", True), ("fresh", False)])
def test_the_control_differs_from_the_base_only_by_its_masks(
    masks, is_doubled, sample_dataset, tmp_path
):
    gradients = []
    control = ["adversarial.epsilon={w_p: 0, v_hat_p: 0}", f"adversarial.masks={masks}"]
    for settings in ["adversarial=off"], control:
        trainer = Trainer(small_task(tmp_path, sample_dataset, *settings, "train.clip=1e9"), CPU)
        train_step = trainer.train_step
        train_step(*next(trainer.sampler.batches(0, train_step.model, ProcessGroup())), 0)
        gradients.append(torch.cat([p.grad.flatten() for p in train_step.parameters]))
    assert torch.allclose(2 * gradients[0], gradients[1], atol=1e-5) == is_doubled


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_checkpoint(
    sample_dataset, tmp_path
):
    task = small_task(tmp_path, sample_dataset, checkpoint_seconds=0)
    trainer, good = Trainer(task, CPU), []

    def poison(progress, total):
        if progress.curve and not good:
            good.append(task.run.checkpoint.read_bytes())
            trainer.train_step.parameters[1].data.fill_(torch.nan)

    trainer.on_progress = poison
    with pytest.raises(Diverged, match="stopped being finite"):
        trainer.fit()
    assert task.run.checkpoint.read_bytes() == good[0]
    assert not task.run.done


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: b[: len(b) // 2], "is damaged"),
        (lambda b: b[:-2000] + bytes([b[-2000] ^ 1]) + b[-1999:], "is damaged"),
        (lambda b: b"", "is damaged"),
        (lambda b: b.replace(b'"format":"2"', b'"format":"9"'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_refused(change, message, sample_dataset, tmp_path):
    task = small_task(tmp_path, sample_dataset, "train.epochs=1")
    fit(task)
    task.run.checkpoint.write_bytes(change(task.run.checkpoint.read_bytes()))
    with pytest.raises(InputError, match=f"checkpoint.safetensors.*{message}"):
        Trainer(task, CPU)


@pytest.mark.parametrize("workers", [1, 2, 3, 7])
@pytest.mark.parametrize("count", [1, 5, 64])
def test_workers_divide_a_batch_without_loss_or_overlap(workers, count):
    costs = np.random.default_rng(0).integers(1, 300, count)
    shares = [ProcessGroup(rank, workers).partition(costs) for rank in range(workers)]
    assert sorted(np.concatenate(shares)) == list(range(count))
    assert np.ptp([costs[share].sum() for share in shares]) <= costs.max()


def test_a_long_passage_is_weighed_against_many_short_ones():
    shares = [
        ProcessGroup(rank, 2).partition(np.array([10, 40, 10, 10, 10])).tolist() for rank in (0, 1)
    ]
    assert shares == [[1], [0, 2, 3, 4]]


def test_an_epoch_has_every_positive_once_and_its_share_of_negatives(sample_dataset, tmp_path):
    split = sample_dataset.split("train")
    settings = "model.no_answer=true", "train.negatives=0.2", "train.held_out=10"
    examples = Sampler(split, small_task(tmp_path, sample_dataset, *settings).config, seed=0)
    rows = examples.epoch(0)[:, 0]
    assert len(set(split.question_numbers[examples.held_out])) == 10
    assert not set(split.question_numbers[rows]) & set(split.question_numbers[examples.held_out])
    positives = np.setdiff1d(np.flatnonzero(split.has_answer), examples.held_out)
    assert sorted(rows[split.has_answer[rows]]) == list(positives)
    assert np.mean(split.kinds[rows] == KINDS.index("negative")) == pytest.approx(0.2, abs=0.01)

    plain = Sampler(split, small_task(tmp_path, sample_dataset).config, seed=0)
    assert sorted(plain.epoch(3)[:, 0]) == list(np.flatnonzero(split.has_answer))


def test_long_passages_and_long_answers_are_trained_on(tmp_path):
    answer = "一二三四五六七八九十" * 3
    records = [
        {
            "question": f"第{i}题",
            "passage": "天地玄黄。" * 40 * i + answer + "宇宙洪荒。" * 50,
            "answer": answer,
        }
        for i in range(20)
    ]
    (tmp_path / "long.jsonl").write_text("\n".join(map(json.dumps, records)))
    dataset = preprocess(Location(tmp_path / "work"), tmp_path / "long.jsonl")
    trainer = fit(
        small_task(tmp_path / "work", dataset, "model.unit=character", "model.window=128")
    )
    assert set(trainer.sampler.epoch(0)[:, 0]) == set(range(len(dataset.split("train"))))
    [batch], _ = next(trainer.sampler.batches(0, trainer.train_step.model, ProcessGroup()))
    assert batch.passage.rows.longest < 128 + 16
    assert (batch.answers[:, 0, 1] - batch.answers[:, 0, 0] == 29).all()
    assert load_model(trainer.task.run.model.local).config.longest_answer == 30
