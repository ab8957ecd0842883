"""Crops, made negatives, distractors and replay, on the sample and on long passages."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from a3net import InputError
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from pipeline.data.preprocess.stage import preprocess
from pipeline.experiment.presets import load_recipe
from pipeline.storage import Location
from pipeline.training.augmentation import NearMisses, crop, distract
from pipeline.training.distributed import ProcessGroup
from pipeline.training.sampler import Sampler
from tests.tasks import Stop, fit, outcome, small_task, stop_at

FILLER = [f"第{n}句讲的是天气和风景。" for n in range(30)]
SETTINGS = "model.no_answer=true train.crop=40 train.negatives=0.2 train.unrelated=0.1".split()  # noqa: SIM905


def pair_of(question, passage, answer):
    start = passage.index(answer)
    return Pair(segment(question), segment(passage), np.array([[start, start + len(answer)]]))


def shown(text):
    return "".join(text.words())


@given(place=st.integers(0, 30), size=st.integers(1, 200), seed=st.integers(0, 99))
def test_a_crop_has_about_its_size_and_holds_the_answer_or_none_of_it(place, size, seed):
    passage = "".join([*FILLER[:place], "作者是鲁迅。他是绍兴人。", *FILLER[place:]])
    pair, random = pair_of("作者是谁？", passage, "鲁迅。他"), np.random.default_rng(seed)
    positive, negative = crop(pair, size, True, random), crop(pair, size, False, random)
    assert positive.answers.tolist() == pair.answers.tolist()
    assert "作者是鲁迅。他是绍兴人。" in shown(positive.passage)
    assert size - 14 <= len(shown(positive.passage)) <= size + 14
    assert not len(negative.answers)
    assert not set("鲁迅他") & set(shown(negative.passage))


def test_a_crop_prefers_the_sentences_that_resemble_the_question():
    pair = pair_of("小说的作者是谁？", "".join(["是鲁迅。", *FILLER, "小说的作者不详。"]), "鲁迅")
    crops = [crop(pair, 30, True, np.random.default_rng(seed)) for seed in range(20)]
    assert sum("不详" in shown(each.passage) for each in crops) >= 18


def test_a_distractor_restates_the_question_about_something_else():
    pair = pair_of("谁写了红楼梦？", "曹雪芹写的。", "曹雪芹")
    donor = pair_of("长城有多长", "两万里", "两万里")
    made = [distract(pair, donor, np.random.default_rng(seed)) for seed in range(9)]
    assert {shown(p.passage) for p in made} == {
        "两万里写了长城。曹雪芹写的。",
        "曹雪芹写的。两万里写了长城。",
    }
    assert {p.passage.string[slice(*p.answers[0])] for p in made} == {"曹雪芹"}


@pytest.fixture
def long_passages(sample_workspace, tmp_path):
    def record(n):
        passage = "".join([*FILLER[: n % 9], f"{n}號鼎在{'很' * 20}遠處。", *FILLER[20:]])
        return {"question": f"{n}號鼎在哪裡", "passage": passage, "answer": f"{'很' * 20}遠處"}

    (tmp_path / "long.jsonl").write_text("\n".join(json.dumps(record(n)) for n in range(150)))
    return preprocess(Location(sample_workspace), tmp_path / "long.jsonl")


def test_an_epoch_has_its_shares_of_made_negatives(long_passages, tmp_path):
    config = small_task(tmp_path, long_passages, *SETTINGS, "train.held_out=9").config
    sampler = Sampler(long_passages.split("train"), config, seed=0)
    pairs = [sampler._pair(row, start, 0) for row, start in sampler.epoch(0).tolist()]
    is_own = [f"。{p.question.string[:-3]}" in f"。{p.passage.string}" for p in pairs]
    assert np.mean([len(p.answers) for p in pairs]) == pytest.approx(0.7, abs=0.01)
    assert np.mean(is_own) == pytest.approx(0.9, abs=0.01)
    assert len(sampler.held_out) == 4
    assert sum(len(sampler.negatives_of(row)) for row in sampler.held_out) == 8
    assert not np.isin(sampler.epoch(0)[:, 0], sampler.held_out).any()


def test_replay_draws_afresh_keeps_long_answers_and_resumes_exactly(
    long_passages, sample_dataset, sample_workspace
):
    settings = [*SETTINGS, "train.distractors=0.3", "train.held_out=3", "train.batch_size=32"]
    settings += ["model.unit=character", "model.simplify=true", "train.replay=0.2"]

    def task(data):
        replay = f"train.replay_data='{data}'"
        return small_task(sample_workspace, sample_dataset, *settings, replay, checkpoint_seconds=0)

    whole = fit(task(long_passages.id))
    expected, sampler, own = (
        outcome(whole.task.run),
        whole.sampler,
        len(sample_dataset.split("train")),
    )
    first, second = (set(rows[rows >= own]) for rows in (sampler.epoch(n)[:, 0] for n in (0, 1)))
    assert len(first) == round(0.2 * len(sampler._positives))
    assert first != second
    assert not first & set(sampler.held_out)
    assert whole.train_step.model.config.longest_answer == 22

    whole.task.run.folder.remove()
    with pytest.raises(Stop):
        fit(whole.task, on_progress=stop_at(sampler.steps_per_epoch + 11))
    assert outcome(fit(whole.task).task.run) == expected
    with pytest.raises(InputError, match=f"whole id: '{long_passages.id}'"):
        fit(task("long"))


def test_english_is_cropped_and_distracted_in_sentences_of_words():
    def english(question, passage, answer):
        texts = (segment(string, "unicode") for string in (question, passage))
        return Pair(*texts, pair_of(question, passage, answer).answers)

    pair = english("Who wrote Emma?", "It rained. Ms. Austen wrote it. It snowed.", "Austen")
    random = np.random.default_rng(0)
    assert shown(crop(pair, 20, True, random).passage) == "Ms.Austenwroteit."
    made = distract(pair, english("Where is Ohio?", "In Perth.", "Perth"), random)
    assert made.passage.string[slice(*made.answers[0])] == "Austen"
    assert " Perth " in made.passage.string


def near_miss_sampler(dataset, *settings, replay=None):
    config = load_recipe("reader", ["train.unrelated=0", *settings]).resolve()
    return Sampler(dataset.split("train"), config, 0, replay)


def examples_of(sampler):
    """An epoch's pairs, as a model would get them."""
    inputs = SimpleNamespace(normalise=lambda p: p, cost=lambda p: 1, collate=lambda ps, *_: ps)
    model = SimpleNamespace(inputs=inputs, device=torch.device("cpu"))
    return [pair for (part,), _ in sampler.batches(0, model, ProcessGroup()) for pair in part]


def test_near_misses_share_words_with_the_question_and_lack_its_answer(sample_dataset):
    split = sample_dataset.split("train")
    rows = np.flatnonzero(split.has_answer)
    near, shared, by_chance = NearMisses(split, rows), [], []
    for row, other in zip(rows[:40], split.pairs(rows[-40:]), strict=True):
        for miss in near.of(row, 1):
            asked, golds = set(miss.question.words()), split.table["answers"][row].as_py()
            assert not any(gold in miss.passage.string for gold in golds)
            shared.append(len(asked & set(miss.passage.words())))
            by_chance.append(len(asked & set(other.passage.words())))
    assert len(shared) > 30
    assert np.mean(shared) > np.mean(by_chance) + 0.5


def test_labels_stay_right_beside_near_misses_and_surrounding_text(sample_dataset):
    split = sample_dataset.split("train")
    rows = zip(split.table["question"].to_pylist(), split.table["answers"].to_pylist(), strict=True)
    golds = {q: answers for (q, answers), has in zip(rows, split.has_answer, strict=True) if has}
    plain, surrounded = (
        examples_of(near_miss_sampler(sample_dataset, "train.near_misses=0.3", share))
        for share in ("train.surround=0", "train.surround=0.9")
    )
    assert 0.15 < np.mean([not len(pair.answers) for pair in plain]) <= 0.31
    assert sum(len(p.passage) for p in surrounded) > 1.5 * sum(len(p.passage) for p in plain)
    for pair in plain + surrounded:
        own = golds[pair.question.string]
        assert all(pair.passage.string[start:end] in own for start, end in pair.answers)
        assert len(pair.answers) or not set(own) & set(pair.passage.words())


def test_fine_tuning_replays_near_misses_too(sample_dataset):
    sampler = near_miss_sampler(sample_dataset, replay=sample_dataset.split("validation"))
    replayed = sampler.epoch(0)[:, 0] >= len(sample_dataset.split("train"))
    is_negative = np.array([not len(pair.answers) for pair in examples_of(sampler)])
    assert (replayed & is_negative).any()
    assert (replayed & ~is_negative).any()
