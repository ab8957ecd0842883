"""Both packages as pip installs them, away from the checkout. See `make test-install`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import typer

import a3net
from a3net import Reader
from a3net.model_io import model_files
from jobs.cli import app
from tests.tiny import ALPHABET, PLUS, tiny_model

ROOT = Path(__file__).parents[1]
PACKAGES = "a3net", "pipeline", "jobs"
QUESTION = "寒来暑往是谁？"
MODEL = tiny_model(**PLUS, simplify=True)
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
install = pytest.mark.install


def test_slim_is_the_same_project_with_fewer_dependencies():
    full, slim = (
        tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "slim")
    )
    assert set(slim["project"]["dependencies"]) < set(full["project"]["dependencies"])
    for key in "requires-python", "license", "scripts":
        assert slim["project"][key] == full["project"][key]
    assert slim["tool"]["setuptools"]["packages"]["find"].pop("where") == [".."]
    assert slim["tool"]["setuptools"] == full["tool"]["setuptools"]


def test_answering_imports_neither_torch_nor_the_stages(tmp_path):
    asked = "answer", saved(MODEL, tmp_path), "--question", QUESTION, "--passage", ALPHABET
    imports = run(sys.executable, "-X", "importtime", "-m", "jobs", *asked, cwd=ROOT).stderr
    imported = set(re.findall(r"\| +([\w.]+)$", imports, re.MULTILINE))
    assert "a3net.models.a3net_numpy" in imported
    heavy = {"torch", "numba", "scipy", "pandas", "pyarrow", "huggingface_hub", "pipeline.storage"}
    assert imported & heavy == set()


def run(*words, cwd, status=0, **variables):
    ended = subprocess.run(
        list(map(str, words)), cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True
    )
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended


def saved(model, folder):
    folder.mkdir(exist_ok=True)
    for name, content in model_files(model).items():
        (folder / name).write_bytes(content)
    return folder


def files_in(folder):
    files = (file for package in PACKAGES for file in (folder / package).rglob("*"))
    kept = (file for file in files if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix() for file in kept}


def assert_it_answers(program, folder, **variables):
    asked = saved(MODEL, folder / "model"), "--question", QUESTION, "--passage", ALPHABET
    output = run(*program, "answer", *asked, "--json", cwd=folder, **variables).stdout
    (found,), (expected,) = json.loads(output)["answers"], Reader(MODEL).answer(QUESTION, ALPHABET)
    assert (found["text"], found["score"]) == (expected.text, pytest.approx(expected.score, 1e-3))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in *PACKAGES, "slim":
        ignored = shutil.ignore_patterns("__pycache__", "build")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignored)
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for words in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]:
        run("git", *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def slim(repository, tmp_path_factory):
    """An empty environment, with the slim package from a git URL."""
    folder = tmp_path_factory.mktemp("slim")
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder)
    source = f"git+{repository.as_uri()}#subdirectory=slim"
    pip = sys.executable, "-m", "pip", "--python", folder
    run(*pip, "install", "-c", ROOT / "constraints.txt", source, cwd=folder)
    return folder


@install
def test_slim_is_small(slim):
    (packages,) = slim.glob("lib/*/site-packages")
    assert files_in(packages) == files_in(ROOT)
    assert not {"torch", "numba", "ray", "mlflow", "pyarrow"} & set(os.listdir(packages))
    assert sum(file.stat().st_size for file in packages.rglob("*")) <= 200e6


@install
def test_slim_answers_as_torch_does(slim, tmp_path):
    assert_it_answers([slim / "bin/a3net-pipeline"], tmp_path)


@install
def test_slim_serves_every_kind_of_document(slim, tmp_path):
    (documents := tmp_path / "documents").mkdir()
    for name in "line-wraps.pdf", "numbering.docx", "typed-cells.xlsx", "one-row-gbk.csv":
        shutil.copy(ROOT / "tests/cases" / name, documents)
    for name in "a.txt", "b.md", "c.html":
        (documents / name).write_text(ALPHABET, "utf-8")
    words = [slim / "bin/a3net-pipeline", "serve", saved(MODEL, tmp_path / "model"), "--port", "0"]
    words += ["--document", documents, "--index", tmp_path / "index", "--encoding", "gb18030"]
    with subprocess.Popen(words, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (address := re.search(r"http://([\d.:]+)/", said)):
                line = server.stderr.readline()
                assert line, said
                said += line
            assert "Skipped" not in said
            with closing(HTTPConnection(address[1])) as connection:
                connection.request("POST", "/answer", json.dumps({"question": QUESTION}))
                assert json.load(connection.getresponse())["answers"][0]["text"] in ALPHABET
        finally:
            server.terminate()


def needing_more():
    """Every other command with the least that it takes, and what `answer` needs torch for."""
    for name, command in typer.main.get_command(app).commands.items():
        words = [name]
        for parameter in command.params:
            is_option = parameter.param_type_name == "option"
            words += [*parameter.opts[:is_option], "bidaf"] * parameter.required
        if name not in ("answer", "serve", "submit"):
            yield words
    yield ["submit", "--", "runs", "--workspace", "/shared"]
    for more in (
        ["bidaf"],
        ["a3net", "--plugin", "mine.py"],
        ["published"],
        ["3fa9c1"],
        ["owner/model"],
    ):
        yield ["answer", *more, "--question", "who", "--passage", "me"]


@install
@pytest.mark.parametrize("words", list(needing_more()), ids=" ".join)
def test_slim_says_what_to_install(slim, words, tmp_path):
    saved(MODEL, tmp_path / "a3net")
    saved(tiny_model(kind="bidaf"), tmp_path / "bidaf")
    (saved(MODEL, tmp_path / "published") / "model.json").unlink()
    (tmp_path / "published/config.json").write_text('{"model_type": "bert"}')
    assert (
        "pip install ." in run(slim / "bin/a3net-pipeline", *words, cwd=tmp_path, status=2).stderr
    )


@install
@pytest.mark.parametrize(("package", "source"), [("slim", "wheel"), (".", "wheel"), (".", "git")])
def test_the_other_ways_to_install_work(package, source, repository, slim, tmp_path):
    """On the dependencies that are installed already, so that torch is not fetched again."""
    pip, target = (sys.executable, "-m", "pip"), tmp_path / "installed"
    wanted = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", repository / package, cwd=tmp_path)
        (wanted,) = tmp_path.glob(f"*-{a3net.__version__}-py3-none-any.whl")
        assert any(name.endswith("/LICENSE") for name in zipfile.ZipFile(wanted).namelist())
    run(*pip, "install", "--no-deps", "--no-compile", "--target", target, wanted, cwd=tmp_path)
    assert files_in(target) == files_in(ROOT)
    program = (
        slim / "bin/python" if package == "slim" else sys.executable,
        target / "bin/a3net-pipeline",
    )
    assert_it_answers(program, tmp_path, PYTHONPATH=str(target))
    if package == ".":  # which reads a preset and a grid of the package's
        words = "reproduce", "--sample", "--dry-run"
        assert run(*program, *words, cwd=tmp_path, PYTHONPATH=str(target)).stdout
