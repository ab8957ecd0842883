"""What `submit` settles before it reaches a cluster."""

import os
import re
import zipfile

import pytest
import typer.main

from a3net.errors import InputError
from jobs.cli import app
from jobs.commands.submit import INPUTS, ONLY_HERE, OUTPUTS, prepare
from pipeline.cluster import submission

S3 = ["--workspace", "s3://bucket/work"]


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("A3NET_WORKSPACE", raising=False)
    return typer.main.get_command(app)


def test_inputs_travel_and_names_that_look_like_them_do_not(program, tmp_path):
    for folder in ("data", "words"):
        (tmp_path / folder).mkdir()
    command = ["preprocess", "--json", "data", "--lexicon=words/", "--name", "data", *S3]
    arguments, inputs = prepare(program, command)
    assert arguments == [
        *("preprocess", "--json", "inputs/1/data", "--lexicon", "inputs/2/words"),
        *("--name", "data", *S3),
    ]
    assert inputs == {"inputs/1/data": tmp_path / "data", "inputs/2/words": tmp_path / "words"}


def test_each_value_of_a_repeated_option_travels_even_under_one_name(program, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "train.json").touch()
    command = ["preprocess", "--train", "a/train.json", "--train=b/train.json", *S3]
    arguments, inputs = prepare(program, command)
    assert arguments[1:5] == ["--train", "inputs/1/train.json", "--train", "inputs/2/train.json"]
    assert list(inputs.values()) == [tmp_path / "a/train.json", tmp_path / "b/train.json"]


def test_every_option_that_names_a_file_is_known_as_an_input_or_an_output(program):
    names_a_file = {
        parameter.opts[0]
        for name, command in program.commands.items()
        for parameter in command.params
        if name not in ONLY_HERE and parameter.param_type_name == "option"
        if re.search("FILE|FOLDER|DIR|PATH|MODEL", parameter.metavar or "")
    }
    assert names_a_file - INPUTS == OUTPUTS


def test_a_path_that_is_not_here_is_left_for_the_cluster(program):
    command = ["preprocess", "/mnt/on-the-head", *S3]
    assert prepare(program, command) == (command, {})


@pytest.mark.parametrize("workspace", [[], ["--workspace", "work"], ["--workspace=./work"]])
def test_a_workspace_that_would_vanish_with_the_job_is_refused(program, workspace):
    with pytest.raises(InputError, match=r"deleted when it ends.*--workspace s3://"):
        prepare(program, ["preprocess", "--sample", *workspace])


def test_the_workspace_may_come_from_the_environment(program, monkeypatch):
    monkeypatch.setenv("A3NET_WORKSPACE", "s3://bucket/work")
    assert prepare(program, ["preprocess", "--sample"]) == (["preprocess", "--sample"], {})


def test_a_mistyped_command_or_option_never_leaves_this_machine(program):
    with pytest.raises(InputError, match="Did you mean 'preprocess'"):
        prepare(program, ["preproces"])
    with pytest.raises(Exception, match=r"No such option.*--sampel"):
        prepare(program, ["preprocess", "--sampel", *S3])


def test_the_archive_holds_inputs_without_hidden_files_and_has_a_limit(tmp_path, monkeypatch):
    for name in ("data/train.json", "data/.env", "data/.git/config", "grid.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(os.urandom(50_000))
    contents = {"inputs/1/data": tmp_path / "data", "inputs/2/grid.yaml": tmp_path / "grid.yaml"}
    with zipfile.ZipFile(submission._pack(tmp_path / "job.zip", contents)) as archive:
        assert archive.namelist() == ["inputs/1/data/train.json", "inputs/2/grid.yaml"]

    monkeypatch.setattr(submission, "LARGEST_UPLOAD", 60_000)
    with pytest.raises(InputError, match=r"grid\.yaml is too large.*Run `preprocess` here"):
        submission._pack(tmp_path / "job.zip", contents)
