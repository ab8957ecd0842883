"""`log-model`, and the model behind MLflow's own server."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import requests

from a3net import Reader
from pipeline.experiment.runs import RunFolder
from pipeline.tracking import Store
from tests import fabricated
from tests.commands import call, call_json
from tests.released import unpack

QUESTION = "赵国强出生在哪里？"
PASSAGES = ["今天下雨。", "赵国强的出生地是天津，现在住在南京。"]
NO_ANSWER = {"text": "", "score": 0, "passage": -1, "start": -1, "end": -1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    workspace = unpack("format-1-mlflow", tmp_path_factory.mktemp("serving"))
    return RunFolder.at(workspace, json.loads((workspace / "expected.json").read_bytes())["run"])


@pytest.fixture(scope="module")
def logged(run):
    workspace = run.folder.parent.parent
    return call_json("log-model", run.id[:6], "--register", "reader", "--workspace", workspace)


@pytest.fixture(scope="module")
def ask(logged, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    uri = logged["registered"]["uri"]
    serve = f"-m mlflow models serve -m {uri} --env-manager local -h 127.0.0.1 -p {port}"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = subprocess.Popen(
        [sys.executable, *serve.split()],
        env=os.environ | {"MLFLOW_TRACKING_URI": logged["tracking_uri"], "PATH": path},
        cwd=tmp_path_factory.mktemp("server"),
        start_new_session=True,
    )
    session = requests.Session()
    session.trust_env = False
    try:
        for _ in range(1200):
            assert server.poll() is None
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.25)
        yield lambda **body: session.post(f"http://127.0.0.1:{port}/invocations", json=body)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def expected(run):
    answers = Reader.load(run.model.local).answer(QUESTION, PASSAGES, top_k=3)
    return [pytest.approx({key: getattr(a, key) for key in NO_ANSWER}, abs=1e-5) for a in answers]


def test_a_runs_model_is_linked_to_it_and_registered(run, logged):
    assert "MLFLOW_TRACKING_URI" not in os.environ
    assert (logged["run"], logged["registered"]["version"]) == (run.id, 2)
    store = Store(run.folder.parent.parent)
    outputs = store.client.get_run(store.records()[run.id].key).outputs.model_outputs
    assert logged["uri"] in [f"models:/{output.model_id}" for output in outputs]
    assert logged["uri"] in (store.artifacts / "models.json").read_text()


def test_a_logged_model_holds_no_path_of_this_machine(run, logged):
    id = logged["uri"].removeprefix("models:/")
    folder = Store(run.folder.parent.parent).artifacts / "models" / id
    places = f"{tempfile.gettempdir()}/", str(Path(__file__).parents[3]), sys.prefix
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert folder / "artifacts/MLmodel" in files
    assert [f for f in files if any(place.encode() in f.read_bytes() for place in places)] == []


def test_rows_get_the_readers_answers(ask, expected):
    rows = [{"question": QUESTION, "passages": passages} for passages in (PASSAGES, [" "], [])]
    split = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    for body in {"dataframe_records": rows}, {"dataframe_split": split}, {"inputs": rows}:
        assert ask(**body).json() == {"predictions": [expected[0], NO_ANSWER, NO_ANSWER]}
    for body in {"inputs": rows[0]}, {"instances": rows[:1]}:
        assert ask(**body).json() == {"predictions": expected[:1]}
    found, none, _ = ask(dataframe_records=rows, params={"top_k": 3}).json()["predictions"]
    assert (found.pop("answers"), found, none["answers"]) == (expected, expected[0], [])


def test_a_bad_row_gets_its_own_error(ask, expected):
    good = {"question": QUESTION, "passages": PASSAGES}
    bad = [{"question": " "}, {"question": None}, {"question": 5}, {"passages": [1]}]
    bad = [good | change for change in (*bad, {"passages": {"a": "b"}})] + [{"question": QUESTION}]
    first, *failed, last = ask(dataframe_records=[good, *bad, good]).json()["predictions"]
    assert (first.pop("error"), last.pop("error"), first, last) == ("", "", *expected[:1] * 2)
    assert "question is empty" in failed[0]["error"]
    assert [bool(row.pop("error")) for row in failed] == [True] * len(bad)
    assert failed == [NO_ANSWER] * len(bad)
    refused = ask(dataframe_records=[good], params={"top_k": 0})
    assert (refused.status_code, "top_k must be" in refused.text) == (400, True)


def test_a_folder_is_logged_once_the_disk_has_room(run, tmp_path, capsys):
    workspace = fabricated.with_empty_store(tmp_path / "work")
    (models := workspace.local / "mlflow-artifacts/models").mkdir(parents=True)
    code = """if True:
        import os, sys
        from tests.commands import call
        assert call("log-model", sys.argv[1], "--register", "mine")[0] == 2
        assert not os.listdir(sys.argv[2])
    """
    mount = 'mount -t tmpfs -o size=64k none "$0"'
    done = fabricated.with_mount(mount, models, code, run.model, models, workspace=workspace)
    assert done.returncode == 0, done.stderr
    assert "no space left" in done.stderr

    logged = call_json("log-model", run.model, "--register", "mine", "--workspace", workspace)
    assert (logged["run"], logged["registered"]["uri"]) == (None, "models:/mine/1")
    store = Store(workspace)
    (model,) = store.client.search_logged_models([store.experiment])
    requirements = (models / model.model_id / "artifacts/requirements.txt").read_text()
    assert ("jieba==" in requirements, "torch" in requirements) == (True, False)
    assert call("log-model", run.model, "--register", "a/b", "--workspace", workspace)[0] == 2
    assert "cannot name a registered model" in capsys.readouterr().err
