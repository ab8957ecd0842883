"""`train.held_out` and `train.fraction`."""

import json

import numpy as np
import pytest
import torch

from pipeline.data.preprocess.stage import preprocess
from pipeline.data.words import vocabulary_of
from pipeline.storage import Location
from pipeline.training.sampler import Sampler
from pipeline.training.selection import training_share
from pipeline.training.trainer import Trainer
from tests.tasks import small_task

ABSTAINING = "model.no_answer=true", "train.negatives=0.2", "train.held_out=10"


@pytest.fixture
def make(tmp_path):
    """A data set of 100 questions, each with the positive and the negative of these numbers."""

    def make(positive, negative, asked="问"):
        def record(n):
            passages = (f"{positive(n)}号在此。", "此"), (f"{negative(n)}号不在。", "")
            listed = [{"passage": text, "answer": answer} for text, answer in passages]
            return {"id": n, "question": f"{asked}{n}", "passages": listed}

        file = tmp_path / "data.json"
        file.write_text(json.dumps([record(n) for n in range(100)]))
        return preprocess(Location(tmp_path), train=file, validation=file)

    return make


def sampler_of(dataset, *settings, replay=None):
    config = small_task("unused", dataset, *ABSTAINING, *settings).config
    return Sampler(dataset.split("train"), config, 0, replay and replay.split("train"))


def passages(sampler, rows):
    return set(sampler.split.table["passage"].take(rows).to_pylist())


def trained(sampler):
    return np.unique([sampler.epoch(number)[:, 0] for number in range(40)])


def first_drawn():
    return np.random.default_rng(0).permutation(100)[:10]


@pytest.mark.parametrize(
    ("positive", "negative"),
    [(lambda n: n // 5, int), (int, lambda n: n // 5), (lambda n: n // 2, lambda n: 0)],
    ids=["positives", "negatives", "a common negative"],
)
def test_training_never_meets_a_held_out_passage(make, positive, negative):
    sampler = sampler_of(make(positive, negative))
    assert len(set(sampler.split.question_numbers[sampler.held_out])) == 10
    assert not passages(sampler, sampler.held_out) & passages(sampler, trained(sampler))
    assert sampler.split.has_answer[trained(sampler)].sum() == 90


@pytest.mark.parametrize("sharing", [0, 2])
def test_where_few_passages_are_shared_the_same_rows_train_as_released(make, sharing):
    drawn = first_drawn()
    twin = min(set(range(100)) - set(drawn))
    sampler = sampler_of(make(lambda n: twin if n in drawn[:sharing] else n, int))
    questions = sampler.split.question_numbers
    assert set(questions[trained(sampler)]) == set(range(100)) - set(drawn)
    assert set(questions[sampler.held_out]) == set(drawn[sharing:])


def test_nothing_is_held_out_where_no_group_can_be_spared(make):
    sampler = sampler_of(make(lambda n: n % 2, lambda n: n % 2))
    assert not len(sampler.held_out)
    assert sampler.split.has_answer[trained(sampler)].sum() == 100


def test_replayed_data_holds_out_the_same_rows_and_leaks_no_passage(make):
    replay = make(lambda n: n // 5, int)
    alone = sampler_of(replay).held_out
    apart = sampler_of(make(lambda n: n + 100, lambda n: n + 100, "另"), replay=replay)
    assert list(apart.held_out[apart.held_out >= 200] - 200) == list(alone)
    mixed = sampler_of(make(int, int, "另"), replay=replay)
    assert not passages(mixed, mixed.held_out) & passages(mixed, trained(mixed))


def test_smaller_shares_are_parts_of_larger_ones(sample_dataset):
    whole = sample_dataset.split("train")

    def ids(fraction, seed=0):
        return training_share(whole, fraction, seed).table["question_id"].to_pylist()

    shares = [set(ids(fraction)) for fraction in (1e-6, 0.1, 0.25, 0.5, 1)]
    assert list(map(len, shares)) == [1, 20, 50, 100, 200]
    assert shares[0] < shares[1] < shares[2] < shares[3] < shares[4]
    assert set(ids(0.25, seed=1)) != shares[2]
    assert ids(0.25) == [id for id in ids(1) if id in shares[2]]  # each with all of its passages


def test_a_share_counts_its_words_as_preprocess_does(sample_dataset):
    counted = vocabulary_of(sample_dataset.split("train").word_counts())
    assert list(counted["words"].items()) == list(sample_dataset.words().items())
    assert list(counted["characters"].items()) == list(sample_dataset.characters().items())


@pytest.mark.parametrize("kind", ["a3net", "lstm_crf"])
def test_a_run_knows_its_share_alone_and_is_scored_on_all(kind, sample_dataset, tmp_path):
    settings = "train.fraction=0.05", "train.epochs=1", "adversarial=off", f"model.kind={kind}"
    trainer = Trainer(small_task(tmp_path, sample_dataset, *settings), torch.device("cpu"))
    trainer.fit()
    share = training_share(sample_dataset.split("train"), 0.05, 0).table
    text = "".join(share["question"].to_pylist() + share["passage"].to_pylist())
    symbols = trainer.train_step.model.inputs.vocabulary.symbols
    assert symbols
    assert all(symbol in text for symbol in symbols if not symbol.isascii())
    assert trainer.sampler.split.table == share
    assert len(trainer.task.run.predictions("test").read_bytes().splitlines()) == 60
