import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import call, call_json

CASES = Path(__file__).parents[1] / "cases"


def score(*arguments):
    command = [sys.executable, "-m", "jobs", "score", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def files(tmp_path):
    evidences = {"p": {"evidence": "它在杭州市。", "answer": ["杭州"]}}
    (tmp_path / "gold.json").write_text(
        json.dumps({"q": {"question": "在哪？", "evidences": evidences}})
    )
    (tmp_path / "answers.jsonl").write_text(json.dumps({"id": "p", "answers": ["杭州市"]}))
    return tmp_path / "gold.json", tmp_path / "answers.jsonl"


@pytest.mark.parametrize(
    ("flags", "counts"), [([], (4000, 3603, 1572, 1750)), (["--vote"], (200, 220, 129, 143))]
)
def test_the_releases_own_example(real_data, flags, counts):
    folder = real_data / "scorer"
    example = folder / "example.ir.json.gz", folder / "example_predictions.jsonl"
    run = score(*example, "--lexicon", folder, "--json", *flags)
    result = json.loads(run.stdout)
    strict, fuzzy = result["strict"], result["fuzzy"]
    assert (strict["total"], strict["produced"], strict["correct"], fuzzy["correct"]) == counts
    assert result["comparable"]
    assert "not comparable" not in run.stderr


def test_the_table_says_when_fuzzy_is_not_comparable(files):
    words = " ".join(score(*files).stdout.split())
    assert "Strict 0.00 0.00 0.00 0 1 1 Fuzzy 100.00 100.00 100.00 1 1 1" in words
    assert "Character F1: 80.00" in words
    assert "not comparable" in words


def test_json_says_so_too(files):
    run = score(*files, "--combined", "--json")
    result = json.loads(run.stdout)
    assert (result["comparable"], result["mode"]) == (False, "combined")
    assert "not comparable" in run.stderr


def test_a_mistake_exits_2_without_a_traceback(files):
    run = score(*files, "--vote", "--combined")
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.startswith("Error: --vote and --combined")


@pytest.mark.parametrize("shape", ["by-id", "evaluate", "nbest"])
def test_perfect_predictions_for_unanswerable_questions(shape):
    files = CASES / "unanswerable.json", CASES / f"unanswerable.{shape}.json"
    result = call_json("score", *files, "--metric", "squad")
    assert (result["exact"], result["f1"]) == (100, 100)
    by_default = call_json("score", *files)
    assert by_default["strict"]["f1"] == pytest.approx(66.67, abs=0.01)
    assert (by_default["exact"], by_default["f1"]) == (100, 100)


def test_a_missing_prediction_scores_nothing_even_with_no_answer_to_give(tmp_path):
    (tmp_path / "p").write_text('{"q0": "1998", "q2": ""}')
    _, output = call("score", CASES / "unanswerable.json", tmp_path / "p", "--metric", "cmrc")
    assert "CMRC 2018 25.00 41.67 4" in " ".join(output.split())


def test_columns_and_encoding_describe_the_gold_file(tmp_path, capsys):
    (tmp_path / "gold").write_bytes("id,甲,乙,丙\n1,誰寫的,魯迅寫的,魯迅\n".encode("big5"))
    (tmp_path / "p").write_text('{"1": "魯迅"}', "utf-8")
    flags = "--columns", "question=甲,passage=乙", "--columns", "answer=丙", "--encoding", "big5"
    assert call_json("score", tmp_path / "gold", tmp_path / "p", *flags)["strict"]["f1"] == 100
    assert "answer from '丙'" in capsys.readouterr().err
