import csv
import json
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from a3net.errors import InputError
from a3net.scoring import judge, score
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.synthetic.sample import SYNTHETIC_PREFIX, write_sample
from pipeline.evaluation.intervals import paired_interval
from pipeline.experiment.grids import Grid
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.runs import RunFolder
from pipeline.report import paper, summary, write_report
from pipeline.report.examples import marked
from tests import fabricated

OWN_GRID = Grid(
    name="sizes",
    base="large",
    rows=[{"name": "small", "set": {"model.hidden": 8}}, {"name": "large"}],
)


def read_csv(report, name, key="row"):
    with (report.folder.local / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    return {line[key]: line for line in lines} if key else lines


def read_text(report, name):
    return (report.folder.local / name).read_text("utf-8")


def answers_of(workspace, id):
    lines = RunFolder.at(workspace, id).predictions("test").read_bytes().splitlines()
    return [json.loads(line)["answers"] for line in lines]


@pytest.fixture(scope="module")
def study(tmp_path_factory, sample_dataset):
    """Every grid of the paper, with a few rows trained and most of them missing."""
    workspace = fabricated.with_empty_store(tmp_path_factory.mktemp("study"))
    shutil.copytree(sample_dataset.location.local.parent, workspace.local / "data")
    _, rows = fabricated.plan(workspace, sample_dataset, "all")
    recipes = {
        "base": {},
        "adversarial": {"skill": 0.85},
        "noise": {"seeds": [1, 2], "best_epoch": 4},
        "lstm_crf": {"skill": 0.2},
        "no_u_hat_p": {"seeds": [2], "code": "bbb"},
        "w_p@0.0001": {"seeds": [1], "skill": 0.3, "validation_skill": 0.9},
        "w_p@0.0004": {"seeds": [1], "skill": 0.9, "validation_skill": 0.3},
    }
    runs = {
        n: fabricated.train(workspace, sample_dataset, rows[n], **r) for n, r in recipes.items()
    }
    stressed = {
        name: [fabricated.stress_with_answers(run, sample_dataset, skill) for run in runs[name]]
        for name, skill in (("base", 0.3), ("adversarial", 0.9))
    }
    for run in runs["noise"]:
        fabricated.stress(run, 2)
    fabricated.start(workspace, sample_dataset, rows["bidaf"].settings, 1)
    return SimpleNamespace(
        workspace=workspace, rows=rows, stressed=stressed, report=write_report(workspace)
    )


@pytest.fixture
def workspace(sample_workspace):
    return fabricated.with_empty_store(sample_workspace)


@pytest.mark.parametrize("row", ["base", "adversarial", "lstm_crf"])
def test_cells_are_what_the_predictions_files_give(study, sample_dataset, row):
    golds = sample_dataset.split("test").table["answers"].to_pylist()
    scores = [
        score(golds, answers_of(study.workspace, id), sample_dataset.lexicon())
        for id in study.rows[row].runs.values()
    ]
    line = read_csv(study.report, "table4")[row]
    for kind in "strict", "fuzzy":
        for rate in "precision", "recall", "f1":
            values = [one[kind][rate] for one in scores]
            assert float(line[f"{kind}_{rate}"]) == pytest.approx(np.mean(values))
            assert float(line[f"{kind}_{rate}_se"]) == pytest.approx(stats.sem(values))
    mean, best = f"{np.mean(values):.2f}", row == "adversarial"
    cell = f"{f'**{mean}**' if best else mean} ± {stats.sem(values):.2f}"
    cell += " |" if row == "base" else r" \* |"  # the others differ from it
    assert cell in read_text(study.report, "report.md")
    assert mean in read_text(study.report, "table4.tex")
    assert (rf"\textbf{{{mean}}}" in read_text(study.report, "table4.tex")) == best


def test_differences_pair_the_seeds_that_both_rows_have(study, sample_dataset):
    golds = sample_dataset.split("test").table["answers"].to_pylist()

    def counts(row, seed):
        answers = answers_of(study.workspace, study.rows[row].runs[seed])
        pairs = zip(golds, answers, strict=True)
        correct = [judge(*pair, sample_dataset.lexicon())[1] for pair in pairs]
        weights = 1 + np.array(list(map(len, answers)))
        f1 = 200 * sum(correct) / weights.sum()
        return f1 + (200 * np.array(correct) - f1 * weights) / weights.mean()

    lines = {
        (d["row"], d["against"]): d for d in read_csv(study.report, "table4_differences", None)
    }
    for pair, seeds in {("lstm_crf", "base"): [1, 2, 3], ("adversarial", "noise"): [1, 2]}.items():
        expected = paired_interval(*([counts(row, seed) for seed in seeds] for row in pair))
        expected = replace(expected, alpha=1 - float(lines[pair]["fuzzy_confidence"]))
        found = [float(lines[pair][f"fuzzy_{key}"]) for key in ("difference", "low", "high")]
        assert found == pytest.approx([expected.difference, *expected.bounds])
    for line in lines["adversarial", "base"], lines["lstm_crf", "base"]:
        assert float(line["fuzzy_p"]) < min(0.05, float(line["fuzzy_p_holm"]))
        assert (line["fuzzy_conclusion"] in ("better", "worse")) == (
            float(line["fuzzy_p_holm"]) < 0.05
        )
    findings = summary(study.report)["findings"]
    assert [finding["against"] for finding in findings] == ["base", "noise"]
    for finding in findings:
        for key in "strict_conclusion", "fuzzy_conclusion", "fuzzy_p_holm":
            assert str(finding[key]) == lines["adversarial", finding["against"]][key]
    family = [line for line in lines.values() if line["fuzzy_p"] and line["against"] == "base"]
    p, corrected = (min(float(d[key]) for d in family) for key in ("fuzzy_p", "fuzzy_p_holm"))
    assert corrected == pytest.approx(len(family) * p, abs=0)  # Strict is another family
    again = read_csv(study.report, "table6_differences")["adversarial"]
    assert again["fuzzy_p_holm"] == lines["adversarial", "base"]["fuzzy_p_holm"]
    assert lines["adversarial", "control"]["fuzzy_conclusion"] == ""
    alone = read_csv(study.report, "table5_differences")["no_u_hat_p"]
    assert (alone["seeds"], alone["fuzzy_low"], alone["fuzzy_conclusion"]) == (
        "1",
        "",
        "not significant",
    )


def test_what_is_missing_or_doubtful_is_shown(study):
    text = read_text(study.report, "report.md")
    assert "| BiDAF | missing | missing |" in text
    assert "| A3Net, random noise † |" in text
    assert "(n=2 of 3)" in text
    assert "| without u_hat_p ‡ |" in text
    assert "Runs missing: 61 of 75." in text
    assert "aaa (13 runs), bbb (1 run)" in text
    assert "Paper" not in text
    assert not any(key.startswith("paper") for key in read_csv(study.report, "table4")["base"])


def test_the_best_epsilon_is_chosen_on_validation(study):
    lines = read_csv(study.report, "grid-eps")
    assert [n for n, line in lines.items() if line["best_on_validation"] == "True"] == [
        "w_p@0.0001"
    ]


def test_curves_and_robustness_are_those_of_the_run_folders(study):
    runs = [RunFolder.at(study.workspace, id) for id in study.rows["base"].runs.values()]
    points = [p for p in read_csv(study.report, "figure4b", None) if p["row"] == "base"]
    expected = [(p["step"], p["loss"]) for run in runs for p in run.read("curves")["points"]]
    assert [(int(p["step"]), float(p["loss"])) for p in points] == expected

    lines = read_csv(study.report, "robustness_fuzzy", None)
    found = {(d["row"], d["condition"], d["epsilon"]): d["fuzzy_f1"] for d in lines}
    for row in "base", "noise":  # the second kept no answers, like version 0.1
        stored = [
            RunFolder.at(study.workspace, id).read("stress") for id in study.rows[row].runs.values()
        ]
        conditions = [c for own in filter(None, stored) for c in own["conditions"]]
        scores = [c["fuzzy"] for c in conditions if (c["kind"], c["epsilon"]) == ("noise", 0.1)]
        assert float(found[row, "noise", "0.1"]) == pytest.approx(np.mean(scores))

    ours, theirs = (
        [[100 * (own != ["x"]) for own in run["noise", 0.1]] for run in study.stressed[row]]
        for row in ("adversarial", "base")
    )
    lines = read_csv(study.report, "robustness_differences", None)
    (line,) = [d for d in lines if (d["condition"], d["epsilon"]) == ("noise", "0.1")]
    bounds = float(line["fuzzy_low"]), float(line["fuzzy_high"])
    assert bounds == pytest.approx(paired_interval(ours, theirs).bounds)
    assert not any("predictions" in caution for caution in study.report.cautions)


def test_every_format_is_written_and_tables_say_that_the_data_is_synthetic(study):
    folder = study.report.folder.local
    for name in "figure3", "figure4a", "figure4b":
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    for name in "table3", "table4", "table5", "table6":
        assert "(synthetic data)" in read_text(study.report, f"{name}.tex")
        assert {line["synthetic"] for line in read_csv(study.report, name, None)} == {"True"}
    page = read_text(study.report, "report.html")
    assert page.count("src=") == page.count('src="data:image/png') == 6
    assert "://" not in page


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_figures_say_that_the_data_is_synthetic(study):
    for figure in study.report.figures:
        file = study.report.folder.local / f"{figure.name}.pdf"
        assert b"SYNTHETIC DATA" in subprocess.check_output(["pdftotext", file, "-"])


def test_only_the_page_quotes_the_data(study):
    example = study.report.examples["fixed"]["examples"][0]
    assert example["b"][0] in example["gold"]
    assert example["a"][0] not in example["gold"]
    page = read_text(study.report, "report.html")
    assert example["question"] in unescape(page)
    assert f'<mark class="right">{example["gold"][0]}</mark>' in page
    for file in study.report.folder.local.iterdir():
        if file.suffix in (".md", ".csv", ".tex", ".json"):
            assert not any("一" <= character <= "鿿" for character in file.read_text("utf-8"))


def test_overlapping_spans_and_long_passages():
    passage = "甲" * 500 + "北京市区" + "乙" * 500
    pieces = marked(passage, [{"start": 500, "end": 503}], [{"start": 502, "end": 504}])
    assert pieces[1:-1] == [("北京", "right"), ("市", "both"), ("区", "wrong")]
    assert (pieces[0][0], pieces[-1][0]) == ("…" + "甲" * 90, "乙" * 90 + "…")


def test_the_papers_figures_stand_beside_its_own_models_only():
    plain, other = load_recipe("quick"), load_recipe("quick", ["model.u_hat_p=false"])
    for grid in load_grids("all")[:3]:
        for row in grid.rows:
            found = paper.scores(grid.name, row.name, plain.resolve(row.settings))
            assert bool(found) == (row.name != "control"), row.name
    assert paper.scores("main", "base", plain.resolve({}))["fuzzy", "precision"] == 75.46
    assert not paper.scores("main", "base", other.resolve({}))
    assert not paper.scores("targets", "w_p", plain.resolve({"adversarial.epsilon.w_p": 0.1}))


def test_studies_are_never_mixed_and_leave_no_files_behind(workspace, sample_dataset):
    first, rows = fabricated.plan(workspace, sample_dataset, [OWN_GRID], seeds=[1, 2])
    fabricated.train(workspace, sample_dataset, rows["large"], skill=5)
    renamed = OWN_GRID.model_copy(update={"name": "later"})
    _, rows = fabricated.plan(
        workspace, sample_dataset, [renamed], [1], "quick", ["train.epochs=1"]
    )
    fabricated.train(workspace, sample_dataset, rows["large"], skill=0.4)

    latest = write_report(workspace)
    assert read_csv(latest, "grid-later")["large"]["seeds"] == "1"
    assert latest.facts["Overrides"] == "train.epochs=1"
    assert first.name in latest.facts["Other studies"]
    shared = workspace / "report"
    (shared / "notes.txt").write_bytes(b"mine")
    earlier = write_report(workspace, study=first.id[:6])
    assert read_csv(earlier, "grid-sizes")["large"]["strict_f1"] == "100.0"
    assert (latest.folder / "grid-later.csv").exists()
    assert not (shared / "grid-later.csv").exists()
    assert (shared / "notes.txt").exists()
    page = shared / "report.md"
    page.write_bytes(page.read_bytes() + b"My conclusion.")
    with pytest.raises(InputError, match=r"report\.md exists.*--force"):
        write_report(workspace)
    assert page.read_bytes().endswith(b"My conclusion.")
    write_report(workspace, force=True)
    assert b"grid-later" in page.read_bytes()
    with pytest.raises(InputError, match="has no study"):
        write_report(workspace, study="nonsense")


def test_the_findings_use_the_control_of_ones_own_grid(workspace, sample_dataset):
    epsilons = {"twice": {"w_p": 0}, "theirs": {"w_p": 2e-4, "v_hat_p": 0.5e-4}}
    rows = [{"name": name, "set": {"adversarial.epsilon": e}} for name, e in epsilons.items()]
    less = {"train.fraction": 0.25}
    quarters = [{"name": "few", "set": less}, {"name": "few_theirs", "set": rows[1]["set"] | less}]
    grid = Grid(name="claim", base="plain", rows=[{"name": "plain"}, *rows, *quarters])
    pilot = Grid(name="later", base="plain", rows=[{"name": "plain"}, rows[1]])
    _, rows = fabricated.plan(workspace, sample_dataset, [grid, pilot])
    for name, skill in {
        "plain": 0.3,
        "twice": 0.5,
        "theirs": 0.8,
        "few": 0,
        "few_theirs": 0.2,
    }.items():
        fabricated.train(workspace, sample_dataset, rows[name], skill=skill)
    report = write_report(workspace)
    (finding,) = [f for f in summary(report)["findings"] if f["against"] == "control"]
    expected = read_csv(report, "grid-claim_control")["theirs"]["strict_difference"]
    assert finding["strict_difference"] == pytest.approx(float(expected))
    assert read_csv(report, "grid-later_control")["theirs"]["against"] == "twice"  # borrowed
    lines = read_csv(report, "grid-claim_differences", None)
    assert [d["against"] for d in lines if d["row"] == "few_theirs"] == ["plain", "few"]
    points = read_csv(report, "grid-claim_figure", None)
    assert [d["train.fraction"] for d in points] == ["1.0", "0.25", "1.0", "1.0", "0.25"]
    assert read_csv(report, "grid-claim")["twice"]["settings"] == "adversarial.epsilon.w_p=0.0"


def test_the_best_row_is_chosen_on_the_seeds_that_rows_share(workspace, sample_dataset):
    _, rows = fabricated.plan(workspace, sample_dataset, [OWN_GRID], seeds=[1, 2, 3, 4])
    fabricated.train(workspace, sample_dataset, rows["small"], [1, 2], skill=0.5)
    fabricated.train(workspace, sample_dataset, rows["large"], [1, 2], skill=0.3)
    fabricated.train(workspace, sample_dataset, rows["large"], [3, 4], skill=5)
    report = write_report(workspace)
    small, large = read_csv(report, "grid-sizes").values()
    assert float(small["validation_fuzzy_f1"]) < float(large["validation_fuzzy_f1"])
    assert (small["best_on_validation"], large["best_on_validation"]) == ("True", "False")
    assert large["tied_with_best"] == "False"


def test_lost_or_damaged_predictions_cost_only_their_seeds(workspace, sample_dataset):
    _, rows = fabricated.plan(workspace, sample_dataset, [OWN_GRID], seeds=[1, 2, 3, 4])
    fabricated.train(workspace, sample_dataset, rows["large"])
    lost, cut, *_ = fabricated.train(workspace, sample_dataset, rows["small"])
    lost.predictions("test").remove()
    cut.predictions("test").write_bytes(cut.predictions("test").read_bytes()[:500])
    report = write_report(workspace)
    assert read_csv(report, "grid-sizes")["small"]["seeds"] == "4"
    assert read_csv(report, "grid-sizes_differences")["small"]["seeds"] == "2"
    assert f"are missing ({lost.id})" in report.cautions[-1]
    assert cut.id in report.cautions[-2]


def test_a_part_of_webqa_without_a_test_split_gets_the_papers_column(workspace, tmp_path):
    write_sample(tmp_path, questions=20)
    files = {"train": tmp_path / "me_train.json", "validation": tmp_path / "me_validation.ann.json"}
    for file in files.values():
        file.write_text(file.read_text("utf-8").replace(SYNTHETIC_PREFIX, "Q_TRN_"), "utf-8")
    dataset = preprocess(workspace, None, name="short", **files)
    assert any("no study" in caution for caution in write_report(workspace).cautions)

    _, rows = fabricated.plan(workspace, dataset, "main", seeds=[1])
    for name in "base", "adversarial":
        (run,) = fabricated.train(workspace, dataset, rows[name])
    run.write("reuse", {"codes": ["new"]})
    report = write_report(workspace)
    assert summary(report)["reused"] == [run.id]
    text = read_text(report, "report.md")
    for part in (
        run.id,
        "no test split",
        "not comparable",
        "| BiDAF | missing | 70.04 | missing | 74.43 |",
    ):
        assert part in text
    assert "| Model | Validation Strict F1 |" in text
    assert "Figure 4a: Validation Fuzzy F1" in text
