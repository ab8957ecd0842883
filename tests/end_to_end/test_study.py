"""`reproduce` on a miniature of WebQA's release, and `tune`, through real Ray Tune and MLflow."""

import csv
import gzip
import json
import os
import statistics
import zipfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from a3net.model_io import load_model
from a3net.objectives.config import METHODS
from a3net.text.segmentation import segment
from pipeline import Workspace
from pipeline.data.synthetic.sample import write_sample
from pipeline.experiment.runs import RunFolder, code_fingerprint
from pipeline.storage import Location
from pipeline.tracking import Store
from tests import guides
from tests.commands import SMALL_FLAGS, call, call_json, sets

pytestmark = pytest.mark.usefixtures("local_ray")

FLAGS = [*SMALL_FLAGS, *sets("train.batch_size=16", "train.learning_rate=2e-2")]
LISTS = "measure", "country_and_region", "chemical_element", "ethnic_group"


def words(string):
    text = segment(string)
    return [string[start:end] for start, end in zip(text.starts, text.ends, strict=True)]


def in_original_layout(questions, prefix):
    for key, record in questions.items():
        asked, evidences = words(record["question"]), []
        for name, evidence in record["evidences"].items():
            tokens, is_positive = words(evidence["evidence"]), evidence["answer"] != ["no_answer"]
            in_others = [int(len(token) > 2) for token in tokens]
            evidences.append(
                {
                    "e_key": prefix + name,
                    "evidence_tokens": tokens,
                    "golden_answers": [
                        words(a) if is_positive else [a] for a in evidence["answer"]
                    ],
                    "type": "positive" if is_positive else "other_negative",
                    "source": "ANN",
                    "q-e.comm_features": [int(token in asked) for token in tokens],
                    "eecom_features_list": [{"e-e.comm_features": in_others, "other_evi_key": "x"}],
                }
            )
        yield json.dumps({"q_key": prefix + key, "question_tokens": asked, "evidences": evidences})


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    write_sample(folder, questions=120)
    train, validation, test = (
        json.loads((folder / f"me_{name}.json").read_bytes())
        for name in ("train", "validation.ann", "test.ann")
    )
    sets_ = {"training": train, "validation.ann": validation, "test.ann": test}
    sets_ |= {"validation.ir": validation, "test.ir": test}
    vocabulary = ["<unk>", *{w: 0 for record in train.values() for w in words(record["question"])}]
    vectors = np.random.default_rng(0).normal(size=(len(vocabulary), 64)).round(3)
    with zipfile.ZipFile(folder / "WebQA.v1.0.zip", "w") as archive:
        for name, questions in sets_.items():
            content = "\n".join(in_original_layout(questions, name)).encode()
            archive.writestr(f"WebQA.v1.0/data/{name}.json.gz", gzip.compress(content))
        for name, text in {
            "embedding/wordvecs.vcb": "".join(f"{word} 1\n" for word in vocabulary),
            "embedding/wordvecs.txt": "".join(",".join(map(str, row)) + "\n" for row in vectors),
            "evaluation/synsets.py": "synsets=[\n    [ur'大桥', ur'桥梁'],\n]\n",
            "evaluation/state_names.py": 'names = u"""\n110000\u3000北京市\n"""\n',
            "evaluation/names.py": "".join(f"{name}_names = (\n    ur'座',\n)\n" for name in LISTS),
        }.items():
            archive.writestr(f"WebQA.v1.0/{name}", text)
    return folder / "WebQA.v1.0.zip", vectors


@pytest.fixture(scope="module")
def study(release, local_ray, tmp_path_factory):
    """The guide's commands, on a tiny network."""
    workspace = tmp_path_factory.mktemp("study")
    listing, training, comparing = (
        [
            release[0] if word == release[0].name else word
            for word in (*words, "--workspace", workspace)
        ]
        for words in guides.commands("reproduce-the-paper")
    )
    assert len(call_json(*listing)["runs"]) == 75
    result = call_json(*training, "--seeds", 2, *FLAGS)
    assert Path(result["report"]) == workspace / "reports/paper/report.html"
    return workspace, call_json(*comparing), result


def test_the_reports_cells_follow_from_the_predictions_files(study, release):
    workspace, comparison, result = study
    assert len(result["runs"]) == 14
    scores = {}
    for run in result["runs"]:
        predictions = workspace / "runs" / run["run"] / "predictions/test.jsonl"
        scores.setdefault(run["name"], []).append(call_json("score", release[0], predictions))
    with (workspace / "report/table4.csv").open(encoding="utf-8-sig") as file:
        cells = {row["row"]: row for row in csv.DictReader(file)}
    assert cells.keys() == scores.keys()
    for name, by_seed in scores.items():
        for kind in "strict", "fuzzy":
            f1 = [each[kind]["f1"] for each in by_seed]
            assert float(cells[name][f"{kind}_f1"]) == pytest.approx(statistics.mean(f1), abs=0.01)
            error = statistics.stdev(f1) / 2**0.5
            assert float(cells[name][f"{kind}_f1_se"]) == pytest.approx(error, abs=0.01)
    assert float(cells["base"]["strict_f1"]) > 0
    assert comparison["fuzzy"]["b"] == pytest.approx(float(cells["adversarial"]["fuzzy_f1"]))
    assert "Robustness" in (workspace / "report/report.md").read_text("utf-8")


def test_taggers_use_the_releases_vectors_and_predict_repeats_their_answers(
    study, release, tmp_path
):
    workspace, _, result = study
    for name in "lstm_crf", "adversarial":
        id = next(run["run"] for run in result["runs"] if run["name"] == name)
        call_json("predict", id, release[0], "--out", tmp_path / name, "--workspace", workspace)
        stored = workspace / "runs" / id / "predictions/test.jsonl"
        answers = (
            [json.loads(x)["answers"] for x in p.open("rb")] for p in (tmp_path / name, stored)
        )
        assert next(answers) == next(answers)
        if name == "lstm_crf":
            model = load_model(workspace / "runs" / id / "model")
            assert model.embedding.weight.numpy() == pytest.approx(release[1])
            assert model.config.other_passages is True


def test_a_dry_run_knows_which_runs_other_grids_share(study):
    workspace, _, _ = study
    listed = call_json("tune", "--grid", "targets", "--dry-run", *FLAGS, "--workspace", workspace)
    done = {(run["name"], run["seed"]) for run in listed["runs"] if run["done"]}
    shared = "base", "control", "adversarial"
    assert done == {(name, seed) for name in shared for seed in (0, 1)}
    assert len(listed["runs"]) == 27
    assert len(list((workspace / "runs").glob("[0-9a-f]*"))) == 14


FAULTS = """
import os
from a3net.plugins import Attack, register_method
from pipeline.console import warn
from pipeline.storage import StorageUnavailable
from pipeline.training.trainer import Trainer

register_method("unused", type("Unused", (Attack,), {{"perturb": lambda *_: None}}))
train_epoch = Trainer.train_epoch

def faulty(self):
    clip, seen = self.task.config.train.clip, self.task.workspace / "outage"
    if clip == 7:
        warn("from a worker")
        raise KeyError("a bug")
    if clip == 8 and self.progress.curve and not seen.exists():
        seen.write_bytes(b"")
        raise StorageUnavailable("S3 is down")
    train_epoch(self)

if os.getpid() != {driver}:
    Trainer.train_epoch = faulty
"""


def test_failed_runs_are_named_and_the_others_finish(sample_workspace, tmp_path, capsys):
    (tmp_path / "faults.py").write_text(FAULTS.format(driver=os.getpid()))
    (tmp_path / "mine.yaml").write_text(
        """
        base: outage
        rows:
          - {name: crashes, set: {train.clip: 7}}
          - {name: outage, set: {train.clip: 8}}
          - {name: diverges, set: {train.learning_rate: 1.0e+30}}
        """
    )
    flags = ["--seeds", 1, *SMALL_FLAGS, "--workspace", sample_workspace, "--json"]
    with patch("a3net.plugins._loaded", []), patch.dict(METHODS):
        flags += ["--plugin", tmp_path / "faults.py"]
        status, output = call("tune", "--grid", tmp_path / "mine.yaml", *flags)
    result, messages = json.loads(output), capsys.readouterr().err
    runs = {run["name"]: run for run in result["runs"]}
    assert (status, result["best"]) == (1, "outage")
    assert [name for name, run in runs.items() if run["done"]] == ["outage"]
    assert "stopped being finite" in runs["diverges"]["error"]
    assert "KeyError: 'a bug'" in runs["crashes"]["error"]
    assert [
        line.partition(". Restarting")[0]
        for line in sorted(messages.splitlines())
        if "Restarting" in line
    ] == [
        "crashes, seed 0 failed (KeyError: 'a bug')",
        "outage, seed 0 lost a worker, its node or its storage",
    ]
    assert "Failed: crashes, seed 0" in messages
    assert "Warning: from a worker" in messages
    records = Store(Location(sample_workspace)).records().values()
    assert {r.name for r in records if r.status == "FAILED"} == {"crashes", "diverges"}
    finished = RunFolder.at(Location(sample_workspace), runs["outage"]["run"])
    assert finished.read("result")["code"] == code_fingerprint()


def test_the_guides_study_runs_from_python_and_is_the_commands_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sample(tmp_path / "webqa-mini", questions=20)
    write_sample(tmp_path / "more", seed=1, questions=40)
    (tmp_path / "more/me_test.ann.json").rename("other.json")
    *script, removal = guides.blocks("your-own-study", "python")
    names, environment = {}, dict(os.environ)
    exec("\n".join(script), names)
    assert dict(os.environ) == environment
    work, run, study = (names[name] for name in ("work", "run", "study"))
    assert (run.done, len(run.curves)) == (True, 4)
    assert list(study.runs["model.hidden"]) == [32] * 3 + [64] * 3
    assert list(names["other"]["seeds"]) == [3, 3]
    assert "other.json" in (tmp_path / "a3net-work/reports/size/report.md").read_text("utf-8")

    words = ["tune", "--preset", "quick", "--sweep", "model.hidden=32,64", "--name", "size"]
    result = call_json(*words, *sets("adversarial=off"))
    assert result["study"] == study.id
    for row in result["rows"]:
        runs = [r for r in result["runs"] if r["settings"] == row["settings"]]
        f1 = [r["validation"]["fuzzy"]["f1"] for r in runs]
        expected = {"mean": statistics.mean(f1), "stderr": statistics.stdev(f1) / 3**0.5}
        assert row["validation"]["fuzzy"] == pytest.approx(expected)
    assert Path(result["table"]).is_file()
    assert Path(result["figure"]).is_file()

    exec(removal, names)
    assert list(work.runs()["run"]) == [run.id]
    assert not [*Path("a3net-work").glob("tests/*.json"), *Path("a3net-work").glob("reports/*")]


def test_a_search_stops_poor_trials_resumes_and_writes_a_preset(sample_workspace):
    place = ["--workspace", sample_workspace]
    words = ["tune", "--search", "train.learning_rate=1e-5:5e-2:log", "--preset", "sample", *place]
    words += ["--search", "adversarial.epsilon.w_p=off,0.01", "--search", "model.hidden=4:8"]
    words += sets("train.epochs=3", "train.batch_size=20", "adversarial.epsilon.v_hat_p=off")
    first = call_json(*words, "--trials", 3)

    # As if the command had been killed while its last trial was training.
    file = sample_workspace / "searches" / first["search"] / "search.json"
    record = json.loads(file.read_bytes())
    record["trials"][-1] |= {"state": "started", "scores": []}
    file.write_text(json.dumps(record))
    result = call_json(*words, "--trials", 8)
    trials = result["trials"]
    assert trials[:2] == first["trials"][:2]
    assert trials[2]["settings"] == first["trials"][2]["settings"]
    assert len({trial["run"] for trial in trials}) == len(trials) == 8
    assert any(trial["stopped"] for trial in trials)
    for trial in trials:
        run = RunFolder.at(Location(sample_workspace), trial["run"])
        assert run.done == (trial["epochs"] == 3) == (not trial["stopped"])
        assert bool(run.read("stopped")) == trial["stopped"]
        assert (
            run.read("config")["settings"]["model"]["hidden"] == trial["settings"]["model.hidden"]
        )

    assert call_json(*words, "--trials", 8) == result
    best = call_json("train", "--preset", result["preset"], *place)
    assert best["run"] == result["best"]["run"]
    assert best["validation"]["fuzzy"]["f1"] == max(trial["validation_fuzzy"] for trial in trials)

    search = Workspace(sample_workspace).study(result["name"])
    assert (len(search.runs), search.best.id) == (8, best["run"])
    search.remove()
    assert call_json("studies", *place)["studies"] == []
    # `train` asked for the best one too, so it stays.
    assert [run["run"] for run in call_json("runs", *place)["runs"]] == [best["run"]]
