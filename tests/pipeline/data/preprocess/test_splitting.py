"""Automatic splits have no question or passage on two sides."""

import hashlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.errors import InputError
from pipeline.data.preprocess.splitting import complete_splits, to_entries
from pipeline.data.preprocess.stage import preprocess
from pipeline.ingest import Passage, Question, read_questions


def split(records, seed=0):
    """Records are (question, positive passages, negative passages), and so is the result."""

    def question(text, positives, negatives=()):
        kinds = [(p, "positive") for p in positives] + [(p, "negative") for p in negatives]
        return Question(text, text, tuple(Passage(p, p, kind) for p, kind in kinds))

    def record(entry):
        (row,) = entry.row.to_pylist()
        own = row["passages"]
        return row["text"], *([p["text"] for p in own if p["kind"] == k] for k in KINDS)

    splits = complete_splits({"all": list(to_entries(question(*r) for r in records))}, seed)
    return {name: list(map(record, entries)) for name, entries in splits.items()}


KINDS = "positive", "negative"


def sizes(splits):
    return [len(records) for records in splits.values()]


def shared(splits):
    texts = [{t for q, *kinds in own for t in (q, *kinds[0], *kinds[1])} for own in splits.values()]
    return {text for a, b in itertools.combinations(texts, 2) for text in a & b}


def test_a_passage_stays_on_one_side_however_it_is_written(workspace, write_repack):
    spellings = "Bridge {}号桥，长10米。", "ｂｒｉｄｇｅ{}号桥,长１０米", " BRIDGE {} 号桥 长10米！"
    questions = {
        f"第{n}座桥的第{k}问": [(passage.format(n), "桥")]
        for n in range(10, 40)
        for k, passage in enumerate(spellings)
    }
    dataset = preprocess(workspace, write_repack("a.json", questions))
    asked = [dataset.split(name).table["question"].to_pylist() for name in dataset.splits]
    assert list(map(len, asked)) == [72, 9, 9]
    assert [len({question[:3] for question in own}) for own in asked] == [24, 3, 3]


def test_twin_questions_stay_together_whatever_the_order():
    records = [(f"第{n}个 Q{end}", [f"{n}{k}"]) for n in range(30) for k, end in enumerate("？? ")]
    splits = split(records)
    assert sizes(splits) == [72, 9, 9]
    assert sum(len({q[:-1] for q, _, _ in own}) for own in splits.values()) == 30
    assert sorted(split(records[::-1])["test"]) == sorted(splits["test"])


def test_unlinked_questions_are_drawn_by_their_hash_as_released():
    asked = [f"问{n}" for n in range(50)]
    splits = split([(question, [f"答{question}"]) for question in asked], seed=3)
    asked.sort(key=lambda question: hashlib.sha256(f"3 {question}".encode()).digest())
    assert {question for question, _, _ in splits["validation"]} == set(asked[:5])
    assert {question for question, _, _ in splits["test"]} == set(asked[5:10])


passages = st.lists(st.integers(0, 60).map("文{}".format), max_size=2, unique=True)


@given(st.lists(st.tuples(passages, passages), min_size=20, max_size=40), st.integers(0, 9))
def test_no_question_is_lost_and_nothing_is_on_two_sides(linked, seed):
    records = [(f"问{n}", [f"自{n}", *more], others) for n, (more, others) in enumerate(linked)]
    splits = split(records, seed)
    assert not shared(splits)
    assert sum(sizes(splits)) == len(records)
    assert len(splits) == 3
    assert all(positives for own in splits.values() for _, positives, _ in own)


@pytest.mark.parametrize("positive", [False, True])
def test_a_common_passage_that_links_everything_stays_in_training(positive, capsys):
    hub = ["免责声明"]
    records = [
        (f"问{n}", [f"文{n // 2}", *hub * positive], hub * (not positive)) for n in range(100)
    ]
    splits = split(records)
    assert sizes(splits) == [80, 10, 10]
    assert not shared(splits)
    assert all(record in records for record in splits["train"])
    message = capsys.readouterr().err
    assert "免责声明" in message
    assert "20" in message


def test_a_large_group_trains_and_loses_nothing():
    records = [(f"问{n}", [f"文{min(n, 30)}"], []) for n in range(100)]
    for seed in range(5):
        splits = split(records, seed)
        assert sizes(splits) == [80, 10, 10]
        assert not shared(splits)
    assert sizes(split([(f"问{n}", [f"文{n % 3}"]) for n in range(60)])) == [20, 20, 20]


@pytest.mark.parametrize("others", [0, 2])
def test_one_passage_for_nearly_all_questions_is_named(others):
    with pytest.raises(InputError, match="说明书"):
        split([(f"问{n}", [f"文{n}" if n < others else "说明书"]) for n in range(100)])


def test_the_smallest_data(capsys):
    assert list(split([(q, [q]) for q in "甲乙丙"])) == ["train", "validation", "test"]
    assert list(split([(q, [q]) for q in "甲乙"])) == ["train", "validation"]
    assert sizes(split([("甲", ["一"]), ("乙", ["一"]), ("丙", ["二"])])) == [2, 1]
    assert not capsys.readouterr().err
    assert sizes(split([(q, ["说明书"]) for q in "甲乙"])) == [1, 1]
    assert "说明书" in capsys.readouterr().err
    with pytest.raises(InputError, match="only one distinct question"):
        split([("甲", ["一"]), ("甲？", ["二"])])


def test_given_splits_keep_a_shared_passage_and_say_so(workspace, write_repack, capsys):
    train = write_repack("a.json", {"甲": [("是他。", "他")]})
    validation = write_repack("b.json", {"乙": [("是他", "他")], "丙": [("是你。", "你")]})
    for _ in range(2):
        assert (
            len(preprocess(workspace, train=train, validation=validation).split("validation")) == 2
        )
        assert "1 of the 2 passages" in capsys.readouterr().err


def test_no_held_out_passage_of_cmrc_is_trained_on(real_data):
    questions = read_questions(real_data / "formats/cmrc2018_trial.json")
    splits = split([(question.text, [question.passages[0].text]) for question in questions])
    assert sizes(splits) == pytest.approx([802, 100, 100], abs=4)
    assert sum(sizes(splits)) == 1002
    assert not shared(splits)
