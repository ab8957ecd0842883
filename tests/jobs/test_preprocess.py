import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from jobs.cli import app
from pipeline.data.dataset import open_dataset
from pipeline.data.statistics import too_small
from pipeline.storage import Location
from tests.commands import call_json


def run(workspace, *arguments):
    result = CliRunner().invoke(app, ["preprocess", "--workspace", str(workspace), *arguments])
    assert result.exit_code == 0, result.exception
    return result.stdout


def test_json_is_one_object_with_the_counts(tmp_path):
    summary = json.loads(run(tmp_path, "--sample", "--json"))
    assert (summary["name"], summary["synthetic"]) == ("sample", True)
    questions = {name: split["questions"] for name, split in summary["splits"].items()}
    assert questions == {"train": 1200, "validation": 240, "test": 360}
    assert {"passages", "positives", "skipped"} < set(summary["splits"]["train"])


def test_the_table_labels_the_sample_and_keeps_its_name_as_text(tmp_path):
    output = run(tmp_path, "--sample", "--name", "[red]100%")
    assert "Data set '[red]100%'" in output
    assert ["Questions", "1,200", "240", "360"] in [line.split() for line in output.splitlines()]
    assert "synthetic" in output
    assert "not comparable" in output


def test_output_survives_an_encoding_that_has_no_chinese(tmp_path):
    def output(*flags):
        words = ["preprocess", "--sample", "--name", "问𠮷", "--workspace", tmp_path, *flags]
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.check_output([sys.executable, "-m", "jobs", *words], env=environment)

    assert json.loads(output("--json"))["name"] == "问𠮷"
    assert rb"Data set '\u95ee\U00020bb7'" in output()


@pytest.mark.parametrize(("rows", "warns"), [(30, True), (1300, False)])
def test_too_little_data_gets_a_warning_that_names_build_reader(tmp_path, capsys, rows, warns):
    lines = ["question,passage,answer", *(f"第{n}个在哪里,{n}在北京。,北京" for n in range(rows))]
    (tmp_path / "own.csv").write_text("\n".join(lines), "utf-8")
    call_json("preprocess", tmp_path / "own.csv", "--workspace", tmp_path / "work")
    messages = capsys.readouterr().err
    assert ("build-reader SOURCE" in messages) == ("only 24 passages" in messages) == warns


def test_small_synthetic_data_gets_no_such_warning(sample_dataset):
    assert too_small(sample_dataset) is None


def test_columns_and_encoding_apply_to_every_file_and_are_reported(tmp_path, capsys):
    for name in "ab":
        lines = ["Q,T,X,Y", *(f"{name}{n}在哪,在北京不在上海,北京,上海" for n in range(5))]
        (tmp_path / f"{name}.csv").write_text("\n".join(lines), "gb18030")
    flags = ["--train", tmp_path / "a.csv", "--train", tmp_path / "b.csv", "--encoding", "gb18030"]
    for column, answer in ("X", "北京"), ("Y", "上海"):
        columns = f"question=Q,passage=T,answer={column}"
        call_json("preprocess", *flags, "--columns", columns, "--workspace", tmp_path / "work")
        assert capsys.readouterr().err.count(f"answer from '{column}'") == 2
        table = open_dataset(Location(tmp_path / "work")).split("train").table
        assert table["answers"].to_pylist() == [[answer]] * 9


def test_a_yes_or_no_answer_is_counted_and_gets_no_span(tmp_path):
    rows = [
        {"question": f"第{n}座是桥吗", "passage": "这是桥，不是路。", "answer": answer}
        for n, answer in enumerate(["Yes", "Yes", "桥", "桥"])
    ]
    rows[0]["passage"] += "Yes"
    (tmp_path / "a.json").write_text(json.dumps(rows))
    flags = ["--train", tmp_path / "a.json", "--validation", tmp_path / "a.json"]
    train = call_json("preprocess", *flags, "--workspace", tmp_path / "work")["splits"]["train"]
    assert (train["not_spans"], train["answer_not_found"]) == (2, 2)
