import re

import pytest

from a3net import Reader
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.statistics import summarise
from pipeline.data.synthetic.sample import write_sample
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from tests.tasks import fit


def test_the_seed_decides_the_sample(tmp_path):
    def sample(name, seed):
        write_sample(tmp_path / name, seed, questions=20)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    assert sample("a", 0) == sample("b", 0) != sample("c", 1)


def test_the_sample_is_marked_answerable_and_free_of_overlap(sample_dataset):
    summary = summarise(sample_dataset)
    assert summary["synthetic"]
    assert summary["overlaps"] == []
    assert [split["questions"] for split in summary["splits"].values()] == [200, 40, 60]
    assert all(split["answer_not_found"] == 0 for split in summary["splits"].values())
    train = summary["splits"]["train"]
    assert 0.5 < train["positives"] / train["passages"] < 0.8


def test_the_answers_type_alone_does_not_give_it_away(sample_dataset):
    rows = sample_dataset.split("train").table.select(["passage", "answers"]).to_pylist()
    rows = [row for row in rows if row["answers"][0].endswith("年")]
    with_a_rival = [len(set(re.findall(r"\d+年", row["passage"]))) > 1 for row in rows]
    assert 0.4 < sum(with_a_rival) / len(rows) < 0.8


@pytest.mark.long
def test_the_preset_learns_to_use_the_question_and_does_not_saturate(workspace):
    dataset = preprocess(workspace, sample=True)
    config = load_recipe("sample", ["adversarial=off"]).resolve()
    reader = Reader.load(fit(Task(workspace, dataset, config, 0, "base")).task.run.model.local)
    rows = dataset.split("validation").table.to_pydict()

    def accuracy(questions):
        cases = list(zip(questions, rows["passage"], rows["answers"], strict=True))
        return sum(reader.answer(q, p)[0].text in golds for q, p, golds in cases) / len(cases)

    assert accuracy(rows["question"][::-1]) + 0.15 < accuracy(rows["question"]) < 0.95
