"""Train, export, predict, answer, stress, fine-tune and serve."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest

from a3net import Reader
from a3net.model_io import load_model
from pipeline.data import open_sets
from pipeline.data.open_sets import OPEN_FILES
from pipeline.data.synthetic.sample import write_sample
from pipeline.experiment.runs import all_runs
from pipeline.storage import Location
from tests.commands import call, call_json, sets
from tests.mirror import serving

FLAGS = ["--preset", "plus", *sets("model.hidden=12", "model.embedding=12", "train.epochs=3")]
QUESTION, PASSAGES = "谁写了这本书？", ["今天下雨。", "[red]这本书  是王小明写的\x1b[0m，𠮷。"]


@pytest.fixture(scope="module")
def trained(local_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("using")
    write_sample(folder / "data", questions=200)
    call_json("preprocess", folder / "data", "--workspace", folder / "work")
    result = call_json(
        "train", *FLAGS, "--export", folder / "model", "--workspace", folder / "work"
    )
    return folder, result


def test_predict_and_score_repeat_the_runs_result(trained):
    folder, result = trained
    test = folder / "data/me_test.ann.json"
    call_json("predict", folder / "model", test, "--out", folder / "test.jsonl")
    scores = call_json("score", test, folder / "test.jsonl")
    assert (scores["strict"], scores["fuzzy"]) == (
        result["test"]["strict"],
        result["test"]["fuzzy"],
    )
    assert scores["strict"]["f1"] > 30


def test_abstaining_raises_precision_and_passages_are_combined(trained):
    folder, _ = trained
    write_sample(folder / "other", seed=1, questions=60)
    file, out, precisions = folder / "other/me_train.json", folder / "out.jsonl", []
    for flags in [], ["--abstain"]:
        counts = call_json("predict", folder / "model", file, "--out", out, *flags)
        assert (counts["answered"] < counts["passages"]) == bool(flags)
        precisions.append(call_json("score", file, out)["strict"]["precision"])
    assert precisions[1] > precisions[0]
    assert call_json("score", file, out, "--combined")["strict"]["total"] == 60


def test_answer_is_the_readers_and_prints_text_as_text(trained):
    folder, result = trained
    words = ["--question", QUESTION, *(w for p in PASSAGES for w in ("--passage", p)), "--top-k", 9]
    answers = call_json("answer", result["run"][:6], *words, "--workspace", folder / "work")
    expected = Reader.load(folder / "model").answer(QUESTION, PASSAGES, top_k=9)
    assert answers["answers"] == [vars(answer) for answer in expected]
    _, shown = call("answer", folder / "model", *words)
    assert "[red]" in shown.replace("【", "").replace("】", "")
    assert "\x1b" not in shown
    assert f"【{expected[0].text}】" in shown


def test_answers_from_documents_name_their_file_and_line(trained, tmp_path, capsys):
    folder, _ = trained
    (tmp_path / "a.txt").write_text("今天下雨。\n" * 400, "utf-8")
    (tmp_path / "b\x1b.md").write_text("\n\n这本书是王小明写的。", "utf-8")
    (tmp_path / "c.pdf").write_bytes(b"damaged")
    files = sorted(tmp_path.iterdir())
    words = ["answer", folder / "model", "--question", QUESTION, "--top-k", 99, "--document"]
    answers = call_json(*words, tmp_path)["answers"]
    assert "c.pdf is damaged" in capsys.readouterr().err
    assert call_json(*words, *files)["answers"] == answers
    places = {(a["document"], a["page"], a["line"]) for a in answers}
    assert places == {(str(files[1]), None, 3)}
    assert all(a["text"] in a["context"] for a in answers)
    assert "b .md, line 3" in call(*words, tmp_path)[1]


def test_build_reader_downloads_trains_fine_tunes_and_writes_a_card(trained, tmp_path, monkeypatch):
    def squad(name, count):
        def paragraph(n):
            answer = f"{'很' * 14}遠的{n}號山"
            asked = {
                "id": f"{name}{n}",
                "question": f"{name}{n}在哪裡",
                "answers": [{"text": answer}],
            }
            return {"context": f"今天下雨。{name}{n}在{answer}。明天放晴。", "qas": [asked]}

        return json.dumps({"data": [{"paragraphs": list(map(paragraph, range(count)))}]}).encode()

    contents = {f.name: squad(name, 60) for f, name in zip(OPEN_FILES, "鼎鐘爐缸壺盤", strict=True)}
    files = [replace(f, sha256=hashlib.sha256(contents[f.name]).hexdigest()) for f in OPEN_FILES]
    monkeypatch.setattr(open_sets, "OPEN_FILES", files)
    small = sets("model.hidden=8", "model.embedding=8", "train.epochs=4", "train.batch_size=16")
    words = ["build-reader", *small, *sets("model.character_vectors=''"), "--workspace", tmp_path]
    with serving(monkeypatch) as mirror:
        mirror.files |= contents
        general = call_json(*words, "--export", tmp_path / "general")
    assert general["cmrc_dev"]["exact"] == general["test"]["strict"]["f1"] > 80

    tuned = call_json(*words, trained[0] / "data", "--export", tmp_path / "tuned")
    assert {run.id for run in all_runs(Location(tmp_path))} == {general["run"], tuned["run"]}
    assert tuned["test"]["strict"]["f1"] > 15
    assert tuned["cmrc_dev"]["exact"] > 80  # long answers, in the other script, are not forgotten
    card = (tmp_path / "tuned/README.md").read_text("utf-8")
    assert "CC BY-SA 3.0" in card
    assert f"| data, test | Strict F1 | {tuned['test']['strict']['f1']:.1f} |" in card


def test_the_attack_hurts_more_than_noise(trained):
    folder, result = trained
    measured = call_json("stress", folder / "model", folder / "data", "--epsilon", "0,0.3")
    strict = {(c["kind"], c["epsilon"]): c["strict"] for c in measured["conditions"]}
    assert strict["clean", None] == strict["adversarial", 0] == result["test"]["strict"]["f1"]
    assert strict["adversarial", 0.3] < strict["noise", 0.3]
    assert {"homophone", "traditional", "distractor"} < {kind for kind, _ in strict}


def test_fine_tuning_starts_from_the_model_and_grows_its_vocabulary(trained):
    folder, result = trained
    rows = [f"第{i}个鼎在哪里,鼎{i}在{'很' * 15}远处。,{'很' * 15}远处" for i in range(30)]
    (folder / "own.csv").write_text("\n".join(["question,passage,answer", *rows]), "utf-8")
    workspace = ["--workspace", folder / "tuned"]
    call_json("preprocess", folder / "own.csv", *workspace)
    still = sets("train.epochs=1", "train.learning_rate=1e-9")
    tuned = call_json("train", "--init", folder / "model", *still, *workspace)
    before, after = load_model(folder / "model"), load_model(Path(tuned["model"]))
    assert tuned["run"] != result["run"]
    assert after.config.longest_answer == 17
    known, grown = (model.inputs.vocabulary.symbols for model in (before, after))
    assert grown[: len(known)] == known
    assert "鼎" in grown[len(known) :]
    assert after.fusion.layers[0].weight.allclose(before.fusion.layers[0].weight, atol=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train --set model.hiden=3", "Did you mean 'model.hidden'"),
        ("train --preset quik", "Did you mean 'quick'"),
        ("train --device gpu", "There is no device 'gpu'"),
        ("train --workers 999", "needs a core for each"),
        ("train --export {0}/data", "holds something other than a model"),
        ("train --init {0}/model --set model.hidden=3", "other shapes"),
        ("tune --grid main --epsilon 1e-3", "has no sweep"),
        ("tune --grid eps --target wp", "Did you mean 'adversarial.epsilon.w_p'"),
        ("predict nowhere {0}/data --out {0}/x", "neither a model folder nor a run"),
        (
            "predict {0}/model {0}/data --out {0}/data/me_test.ann.json",
            "is an input of this command",
        ),
    ],
)
def test_mistakes_exit_2_with_the_cause(words, message, trained, capsys):
    folder, _ = trained
    assert call(*words.format(folder).split(), "--workspace", folder / "work") == (2, "")
    assert message in capsys.readouterr().err
