import gzip
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.errors import InputError
from pipeline.evaluation.prediction_files import Prediction, read_predictions
from pipeline.evaluation.score import score_file
from pipeline.ingest import read_questions

MOON = {"m1": ["no_answer"], "m2": ["月球"], "m3": ["月球"]}
YEAR = {"y1": ["1969"]}


def write_gold(path, *questions):
    path.parent.mkdir(parents=True, exist_ok=True)
    repack = {
        f"q{number}": {
            "question": f"第{number}问？",
            "evidences": {
                key: {"evidence": f"{key}：1969年有人登上月球。", "answer": answers}
                for key, answers in passages.items()
            },
        }
        for number, passages in enumerate(questions)
    }
    path.write_text(json.dumps(repack))
    return path


def write_predictions(folder, answers, **extra):
    lines = (json.dumps({"id": key, "answers": texts} | extra) for key, texts in answers.items())
    (folder / "predictions.jsonl").write_text("\n".join(lines))
    return folder / "predictions.jsonl"


def write_lexicon(folder):
    folder.mkdir()
    lists = dict.fromkeys(["measure_words", "countries", "elements", "ethnic_groups"], ())
    (folder / "word_lists.json").write_text(json.dumps(lists))
    (folder / "synonyms.tsv").write_text("月球\t玉盘\n", "utf-8")
    (folder / "places.tsv").write_text("")


def counts(result):
    strict = result["strict"]
    return strict["total"], strict["produced"], strict["correct"], result["fuzzy"]["correct"]


@pytest.fixture
def gold(tmp_path):
    return write_gold(tmp_path / "release/data/gold.json", MOON, YEAR)


@given(
    st.dictionaries(st.text(min_size=1), st.lists(st.text(), max_size=3), min_size=1, max_size=4),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n \n"]),
    st.sampled_from([bytes, gzip.compress]),
)
def test_any_text_reads_back_however_it_is_saved(tmp_path_factory, answers, encoding, end, pack):
    lines = (json.dumps({"id": k, "answers": v}, ensure_ascii=False) for k, v in answers.items())
    path = tmp_path_factory.mktemp("saved") / "预测 1.jsonl"
    path.write_bytes(pack(end.join(lines).encode(encoding)))
    assert {key: list(p.answers) for key, p in read_predictions(path).items()} == answers


@pytest.mark.parametrize(
    "text",
    [
        '{"id": 7, "answers": [3.10]}\n{"id": "b", "answers": [], "spans": []}',
        '{"id": "7", "answers": "3.10"}\n{"id": "b", "answers": null}',
        '[\n {"id": 7, "answers": ["3.10"]},\n {"id": "b", "answers": []}\n]',
        '{\n "7": "3.10",\n "b": ""\n}',
        '{"id": 7, "prediction": "3.10"}\n{"id": "b", "prediction_text": ""}',
        '{"7": [{"text": "3", "probability": 1e-1}, {"text": "3.10", "probability": 1}], "b": []}',
        '{"7": {"answer": "3.10", "score": 0.9}, "b": {"answer": "", "score": 0.9}}',
    ],
)
def test_the_shapes_that_other_tools_write(tmp_path, text):
    (tmp_path / "p").write_text(text)
    assert read_predictions(tmp_path / "p") == {"7": Prediction(("3.10",)), "b": Prediction()}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('\n{"id": "b", "answers": ["x', "line 3: the file is truncated"),
        ('{"id": "b"\n{"id": "c"}', "line 2: not valid JSON"),
        ('{"id": 1, "answers": []}', "line 2: the id '1' was already used at line 1"),
        ('{"b": "x", "b": "y"}', "line 2: not a JSON object with each key once"),
        ('{"answers": []}', 'line 2: no "id"'),
        ('{"id": "b", "answer": "x"}', 'line 2: no "answers"'),
        ('{"id": "b", "answers": [["x"]]}', "line 2: the answer is not text"),
        ('{"id": "b", "answers": [], "format": 2}', "line 2 has format version 2"),
        ('"x"', "line 2: not a JSON object"),
        pytest.param("[" * 100_000, "line 2: the record is nested deeper", id="deep"),
    ],
)
def test_a_bad_line_is_refused_with_its_place(tmp_path, rest, message):
    (tmp_path / "p").write_text('{"id": "1", "answers": []}\n' + rest)
    with pytest.raises(InputError, match=f"p, {message}"):
        read_predictions(tmp_path / "p")


def test_a_line_with_other_keys_is_not_taken_for_squads_object(tmp_path):
    (tmp_path / "p").write_text('{"qid": "a", "answer": "x"}\n{"qid": "b", "answer": "y"}')
    with pytest.raises(InputError, match='line 1: no "id"'):
        read_predictions(tmp_path / "p")


def test_an_empty_or_absent_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="absent"):
        read_predictions(tmp_path / "absent")
    with pytest.raises(InputError, match=r"no predictions|empty"):
        read_predictions(write_predictions(tmp_path, {}))


def test_each_mode(tmp_path, gold):
    path = tmp_path / "p"
    lines = [
        {"id": key, "answers": [answer], "question_answers": ["月球"], "format": 1}
        for key, answer in {"m1": "月亮", "m2": "月亮", "m3": "月球"}.items()
    ]
    path.write_text("\n".join(map(json.dumps, [*lines, {"id": "y1", "answers": ["1969"]}])))
    assert counts(score_file(gold, path)) == (4, 4, 2, 3)
    assert counts(score_file(gold, path, mode="vote")) == (2, 2, 1, 2)
    assert counts(score_file(gold, path, mode="combined")) == (2, 2, 2, 2)


def test_combining_needs_one_answer_list_a_question(tmp_path, gold):
    path = write_predictions(tmp_path, {"m2": ["月球"]})
    with pytest.raises(InputError, match="'m2' have no \"question_answers\""):
        score_file(gold, path, mode="combined")
    lines = ({"id": key, "answers": [], "question_answers": [key]} for key in MOON)
    path.write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(InputError, match="disagree"):
        score_file(gold, path, mode="combined")


def test_a_question_may_abstain_though_its_passages_answer(tmp_path, gold):
    path = write_predictions(tmp_path, {"m2": ["月球"]}, question_answers=[])
    assert counts(score_file(gold, path, mode="combined")) == (2, 0, 0, 0)


def test_missing_and_unknown_ids_are_counted_and_named(tmp_path, gold, capsys):
    result = score_file(gold, write_predictions(tmp_path, {"m2": ["月球"], "[red]z": ["月球"]}))
    assert counts(result) == (4, 1, 1, 1)
    assert (result["missing"], result["unknown"]) == (3, 1)
    warnings = capsys.readouterr().err
    assert "unanswered: 3 ('m1', 'm3', 'y1')" in warnings
    assert "left out: 1 ('[red]z')" in warnings


def test_predictions_for_another_file_are_refused(tmp_path, gold):
    with pytest.raises(InputError, match="ids like 'z', the other like 'm1'"):
        score_file(gold, write_predictions(tmp_path, {"z": ["月球"]}))


def test_swapped_arguments_are_noticed(tmp_path, gold):
    with pytest.raises(InputError, match="gold file comes first"):
        score_file(write_predictions(tmp_path, YEAR), gold)


def test_pairs_with_no_label_are_left_out(tmp_path):
    unlabelled = {"id": 2, "question": "何地？", "context": "月球"}
    labelled = {"id": 1, "question": "何年？", "context": "1969", "answers": {"text": ["1969"]}}
    gold, path = tmp_path / "gold.json", write_predictions(tmp_path, {1: ["1969"], 2: ["月球"]})
    gold.write_text(json.dumps([labelled, unlabelled]))
    result = score_file(gold, path)
    assert (counts(result), result["unlabelled"]) == ((1, 1, 1, 1), 1)
    gold.write_text(json.dumps([unlabelled]))
    with pytest.raises(InputError, match="no gold answers"):
        score_file(gold, path)


def test_the_lexicon_beside_the_data_is_used_unless_it_is_something_else(tmp_path, gold):
    path = write_predictions(tmp_path, {"m2": ["玉盘"]})
    (gold.parent / "evaluation").mkdir()
    (gold.parent / "evaluation/notes.txt").write_text("my own folder")
    assert score_file(gold, path)["fuzzy"]["correct"] == 0
    write_lexicon(tmp_path / "release/evaluation")
    assert score_file(gold, path)["fuzzy"]["correct"] == 1


def test_a_release_zip_gives_its_test_split_and_its_lexicon(tmp_path):
    write_gold(tmp_path / "release/data/me_test.ann.json", MOON)
    write_gold(tmp_path / "release/data/me_validation.ann.json", YEAR)
    write_lexicon(tmp_path / "release/evaluation")
    shutil.make_archive(tmp_path / "release", "zip", tmp_path, "release")
    gold, path = tmp_path / "release.zip", write_predictions(tmp_path, {"m2": ["玉盘"]} | YEAR)
    assert counts(score_file(gold, path)) == (3, 1, 0, 1)
    assert counts(score_file(gold, path, split="validation")) == (1, 1, 1, 1)
    with pytest.raises(InputError, match="Did you mean 'validation'"):
        score_file(gold, path, split="valid")


@pytest.mark.parametrize(
    ("name", "pairs", "positives"),
    [
        ("passage_list.json", 220, 96),
        ("flat_squad.json", 103, 103),
        ("cmrc2018_trial.json", 1002, 1002),
    ],
)
def test_gold_answers_score_in_full_in_each_layout(tmp_path, real_data, name, pairs, positives):
    gold = real_data / "formats" / name
    passages = [passage for question in read_questions(gold) for passage in question.passages]
    answers = {p.id: p.answers[:1] if p.kind == "positive" else [] for p in passages}
    result = score_file(gold, write_predictions(tmp_path, answers))
    assert counts(result) == (pairs, positives, positives, positives)
    assert result["character_f1"] == 100
