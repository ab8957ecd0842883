"""A dose study with a second test: what it says, and its page in a browser and on paper."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from pipeline import InputError, Workspace
from pipeline.experiment.grids import Grid
from pipeline.experiment.history import record_command
from pipeline.report import summarize_study, summary, write_report
from pipeline.report.document import Section
from pipeline.report.files import render
from pipeline.storage import Location
from pipeline.tracking import Store
from tests import fabricated
from tests.commands import call, call_json
from tests.typesetting import compile_latex, needs, pasted, text_of

# Skill, skill under stress and loss rise, by ε.
DOSES = {
    2e-4: (0.5, 0.3, 4e-4),
    5e-3: (0.5, 0.3, 0.01),
    0.02: (0.9, 0.9, 0.04),
    0.3: (0.1, 0.3, 0.5),
}
BEST = "w_p@0.02"
CONDITIONS = [("pgd", 0.03), ("distractor", None), *(("adversarial", 0.1**n) for n in (1, 2, 3))]


def write_questions(file, answer="北京", count=40):
    lines = (
        {
            "id": f"q{n}",
            "question": f"第{n}个在哪里？",
            "passage": "在北京或上海。",
            "answer": answer,
        }
        for n in range(count)
    )
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(map(json.dumps, lines)))
    return file


@pytest.fixture(scope="module")
def study(tmp_path_factory, sample_dataset):
    folder, data = tmp_path_factory.mktemp("dose"), sample_dataset
    workspace = fabricated.with_empty_store(folder / "work")
    shutil.copytree(data.location.local.parent, workspace.local / "data")
    rows = [{"name": "base"}, {"name": "control", "set": {"adversarial.epsilon.w_p": 0}}]
    rows += [
        {"name": f"w_p@{e:g}", "label": f"w_p, ε = {e:g}", "set": {"adversarial.epsilon.w_p": e}}
        for e in DOSES
    ]
    rows[2]["role"] = "adversarial"
    grid = Grid(name="dose", base="base", rows=rows, sweeps_epsilon=True)
    record, planned = fabricated.plan(workspace, data, [grid], name="mine")
    runs, skills = {}, []
    for row, (skill, stressed, rise) in zip(
        planned.values(), [(0.5, 0.3, None), (0.5, 0.3, 0.0), *DOSES.values()], strict=True
    ):
        runs[row.name] = fabricated.train(workspace, data, row, skill=skill, rise=rise)
        for run in runs[row.name]:
            fabricated.stress_with_answers(run, data, stressed, CONDITIONS)
            skills.append((run, stressed))
    file = write_questions(folder / "hard.jsonl")
    fabricated.evaluate(workspace, data, record, file, skills)
    figures, save = [], Figure.savefig
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
        report = write_report(workspace)
    return SimpleNamespace(
        workspace=workspace,
        record=record,
        runs=runs,
        file=file,
        report=report,
        figures=figures,
        tables=summary(report)["tables"],
        python=Workspace(workspace.local).study("mine"),
    )


def table(study, ending):
    (lines,) = (
        own for name, own in study.tables.items() if re.fullmatch(f"grid-dose{ending}", name)
    )
    return {line["row"]: line for line in lines}


def test_the_summary_has_the_best_dose_the_start_of_harm_and_the_robustness_bought(study):
    (dose,) = summary(study.report)["doses"]
    assert (dose["target"], dose["best_epsilon"], dose["harm_from"]) == ("w_p", 0.02, 0.3)
    assert {"stress/homophone", "stress/pgd/0.03"} <= set(dose["better_under"])
    assert table(study, "_control")["w_p@0.3"]["fuzzy_conclusion"] == "worse"


def test_a_dose_too_small_to_matter_is_not_chosen_for_winning(
    sample_workspace, sample_dataset, monkeypatch
):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    workspace = fabricated.with_empty_store(sample_workspace)
    doses = {2e-4: (0.9, 4e-4), 0.02: (0.7, 0.4), 0.3: (0.5, 0.5)}  # skill and loss rise
    rows = [{"name": f"w_p@{e:g}", "set": {"adversarial.epsilon.w_p": e}} for e in doses]
    grid = Grid(name="dose", base="base", rows=[{"name": "base"}, *rows], sweeps_epsilon=True)
    _, planned = fabricated.plan(workspace, sample_dataset, [grid], [1, 2])
    for row, (skill, rise) in zip(planned.values(), [(0.5, None), *doses.values()], strict=True):
        fabricated.train(workspace, sample_dataset, row, skill=skill, rise=rise)
    (dose,) = summary(write_report(workspace))["doses"]
    assert dose["best_epsilon"] == 0.02


def test_the_figure_has_clean_and_stressed_scores_and_the_rise_over_a_log_axis(study):
    panels = {axes.get_title(): axes for axes in study.figures[0].axes}
    assert {"Validation", "Test", "Homophone typos", "Loss rise"} <= panels.keys()
    for axes in panels.values():
        (papers,) = (line for line in axes.lines if "paper" in line.get_label())
        assert (axes.get_xscale(), papers.get_xdata()[0]) == ("log", 2e-4)
    expected = [[epsilon, pytest.approx(100 * rise)] for epsilon, (*_, rise) in DOSES.items()]
    assert panels["Loss rise"].lines[0].get_xydata().tolist() == expected


def test_the_loss_rise_is_the_mean_over_epochs(study):
    rises = study.python.rows.set_index("name")["loss_rise"]
    assert (rises[BEST], table(study, "")[BEST]["loss_rise"]) == pytest.approx((0.04, 0.04))
    assert rises.isna().tolist() == [True] + [False] * 5
    assert not study.report.weak  # a dose is meant to start too small


def test_the_cards_and_examples_are_the_winners_and_name_it(study):
    assert {finding["row"] for finding in summary(study.report)["findings"]} == {BEST}
    assert "ε = 0.02 " in study.report.examples["summary"]


def test_a_second_tests_sentence_has_its_difference_and_verdict(study):
    gain = table(study, "_hard-.*_differences")[BEST]["fuzzy_difference"]
    assert re.search(rf"hard.jsonl, \+{gain:.2f} .*better", study.report.headlines[1])


def test_robustness_has_a_summary_and_marks(study):
    (section,) = (own for own in study.report.sections if "robustness" in own.title)
    marked = {
        n for line in section.tables[0].rows for n, cell in enumerate(line) if "*" in str(cell)
    }
    assert [section.tables[0].header[n] for n in marked] == ["w_p, ε = 0.02"]
    assert any("ε = 0.02" in text and "better" in text for text in section.summary)


@pytest.mark.parametrize("name", ["test", "validation", "hard.jsonl", "homophone", "pgd/0.03"])
def test_answers_and_compare_work_on_any_test(study, name):
    answers = study.python.answers(name)
    assert list(answers) == ["row", "seed", "id", "question", "gold", "answer", "score"]
    assert set(answers.seed) == {1, 2, 3}
    right = [line.answer in line.gold for line in answers.itertuples()]
    assert set(answers.score[right]) == {100}
    means, found = (
        answers.groupby("row").score.mean(),
        study.python.compare("base", BEST, test=name),
    )
    assert (found["fuzzy"]["a"], found["fuzzy"]["b"]) == pytest.approx((means["base"], means[BEST]))
    stored = study.runs[BEST][0].read("result").get(name)
    own = answers.query("row == @BEST and seed == 1").score.mean()
    assert not stored or own == pytest.approx(stored["fuzzy"]["f1"])


def test_a_file_is_found_by_its_path_and_a_wrong_name_lists_the_tests(study):
    assert study.python.answers(study.file).equals(study.python.answers("hard"))
    with pytest.raises(InputError, match=r"test, validation, hard\.jsonl, clean"):
        study.python.answers("addsent.json")


def test_compare_takes_the_stored_answers_for_its_gold_file(study):
    words = "compare", "base", BEST, "--study", "mine", "--workspace", study.workspace
    found = call_json(*words, "--gold", study.file)["fuzzy"]
    expected = table(study, "_hard-.*_differences")[BEST]["fuzzy_difference"]
    assert (found["difference"], found["conclusion"]) == (pytest.approx(expected), "better")
    assert call_json(*words, "--test", "hard.jsonl")["fuzzy"] == found


def test_compare_refuses_answers_for_another_test(study, sample_dataset, tmp_path, capsys):
    """As in AddSent, the file has the split's ids, with other passages or with variants."""
    pairs = sample_dataset.split("test").table.to_pylist()
    lines = [
        {"id": p["passage_id"]} | {k: p[k] for k in ("question", "passage", "answers")}
        for p in pairs
    ]
    longer = [line | {"passage": line["passage"] + "别的话。"} for line in lines]
    variants = lines + [line | {"id": line["id"] + "-turk"} for line in longer[:30]]
    files = [study.runs[row][0].predictions("test") for row in ("base", BEST)]
    for gold, sides, advice in [
        (longer, ("base", BEST), "evaluate mine"),
        (variants, ("base", BEST), "evaluate mine"),
        (variants, files, "another test"),
    ]:
        (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, gold)))
        words = "--gold", tmp_path / "gold.jsonl", "--workspace", study.workspace
        assert call("compare", *sides, *words) == (2, "")
        assert advice in capsys.readouterr().err


def test_a_report_against_another_row(study, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    words = "report", "--workspace", study.workspace, "--out", tmp_path / "out", "--reference"
    tables = call_json(*words, BEST)["tables"]
    lines = [line for name in tables if name.endswith("_differences") for line in tables[name]]
    assert {line["against"] for line in lines} == {BEST}
    assert {key for line in lines for key in ("split", "file", "condition") if key in line} == {
        "split",
        "file",
        "condition",
    }
    (base,) = (line for line in tables["grid-dose_differences"] if line["row"] == "base")
    assert base["fuzzy_difference"] == pytest.approx(
        -table(study, "_differences")[BEST]["fuzzy_difference"]
    )
    assert call(*words, "contrl") == (2, "")
    assert "Did you mean 'control'" in capsys.readouterr().err


def test_the_papers_table_has_marks_and_no_settings_or_asides(study):
    text = (study.report.folder.local / "grid-dose.tex").read_text("utf-8")
    lines = text.partition(r"\midrule")[2].partition(r"\bottomrule")[0].strip().splitlines()
    assert ["^{*}" in line for line in lines] == [False, False, False, False, True, True]
    assert not re.search("adversarial|best|tied", "".join(lines))


@needs("pdflatex")
@pytest.mark.long
def test_long_tables_compile_and_lose_no_line(study, tmp_path):
    longest = max(study.report.tables, key=lambda table: len(table.rows))
    longest = replace(longest, rows=longest.rows * 2)
    report = replace(study.report, sections=[Section("Long", [longest])], folder=Location(tmp_path))
    (tmp_path / f"{longest.name}.tex").write_bytes(render(report)[f"{longest.name}.tex"])
    log = compile_latex(tmp_path, pasted(report))
    assert not re.search("too large|Overfull", log)
    assert text_of(tmp_path / "paper.pdf").count("[") == 2 * len(longest.rows) == 160


@pytest.fixture(scope="module")
def page(study):
    """MLflow's copy, on a phone."""
    store = Store(study.workspace)
    file = store.artifacts / store.parent(study.record).key / "artifacts/report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 844})
        page.goto(file.as_uri())
        yield page


@needs("chromium")
def test_printing_loses_no_figure_of_any_table(study, page, tmp_path):
    page.pdf(path=tmp_path / "page.pdf", format="A4", margin={"left": "2cm", "right": "2cm"})
    cells = " ".join(str(c) for own in study.report.tables for line in own.rows for c in line)
    printed, wanted = (
        Counter(re.findall(r"\d+\.\d+", t)) for t in (text_of(tmp_path / "page.pdf"), cells)
    )
    assert not wanted - printed


@needs("chromium")
def test_a_phone_shows_every_cell_and_the_main_measure_beside_the_names(study, page):
    assert "mine" in page.title()
    assert page.get_by_text("Brackets").first.bounding_box()["y"] < 844
    for summary_line in page.locator("summary").all():
        summary_line.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    boxes = page.locator("td").evaluate_all("all => all.map(td => td.getBoundingClientRect())")
    assert all(0 <= box["left"] < box["right"] <= 390 for box in boxes)

    first = page.locator("table").first
    score = f"{table(study, '')['w_p@0.0002']['fuzzy_f1']:.2f}"
    name, cell = (
        first.locator("tbody tr").nth(2).locator("td", has_text=t).last
        for t in ("ε = 0.0002", score)
    )
    assert name.bounding_box()["y"] == cell.bounding_box()["y"]
    assert len(name.get_by_text("0.0002").last.evaluate("e => [...e.getClientRects()]")) == 1

    # Its 9-point text, in pixels. A picture has 150 or 200 dots an inch.
    for dots, shown in page.locator("img").evaluate_all(
        "all => all.map(i => [i.naturalWidth, i.width])"
    ):
        assert 9 / 72 * (150 if dots < 800 else 200) * shown / dots > 10


@needs("chromium")
def test_every_table_and_figure_can_be_downloaded(study, page):
    folder = study.report.folder.local
    names = {file.name for file in folder.iterdir() if file.stem != "report"}
    links = page.locator("a[download]")
    assert set(links.evaluate_all("all => all.map(a => a.download)")) == names
    for name in "grid-dose.tex", "grid-dose.csv", "grid-dose_figure.pdf":
        with page.expect_download() as download:
            page.locator(f'a[download="{name}"]').click()
        assert download.value.path().read_bytes() == (folder / name).read_bytes()
    assert names <= {file.name for file in Path(page.url.removeprefix("file://")).parent.rglob("*")}


def test_an_edited_file_replaces_its_old_scores_and_a_namesake_does_not(
    sample_workspace, sample_dataset, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    workspace = fabricated.with_empty_store(sample_workspace)
    grid = Grid(
        name="own", base="base", rows=[{"name": "base", "set": {"adversarial.epsilon.w_p": 2e-4}}]
    )
    record, rows = fabricated.plan(workspace, sample_dataset, [grid], [1])
    (run,) = fabricated.train(workspace, sample_dataset, rows["base"], rise=4e-4)
    for folder, answer, count, skill in (
        ("a", "北京", 4, 0),
        ("b", "北京", 5, 0),
        ("a", "上海", 4, 1),
    ):
        file = write_questions(tmp_path / folder / "hard.jsonl", answer, count)
        fabricated.evaluate(workspace, sample_dataset, record, file, [(run, skill)])
    (tmp_path / "mine.py").write_text(source := "# <b>my own</b>\n")
    line, plugin = (
        "a3net-pipeline tune --preset quick",
        SimpleNamespace(path=tmp_path / "mine.py", source=source, supplies=[]),
    )
    record_command(workspace, line, record.id, [run.id], [plugin])
    report = write_report(workspace)
    scores = [(s.title, s.tables[0].data[0]["fuzzy_f1"]) for s in report.sections if s.test]
    assert sorted(scores) == [("own, on a/hard.jsonl", 100), ("own, on b/hard.jsonl", 0)]

    summarize_study(workspace, record.id, data_flags=["--preset", "my/own.yaml"])  # as `tune` does
    assert "--grid dose --preset my/own.yaml" in capsys.readouterr().err
    (message,) = report.weak
    assert re.search("0.040%.*tune --grid dose .*--preset quick", message)
    assert "train.optimizer=adamax" in report.facts["Base"]
    assert report.facts["Command"] == line
    assert f"numpy {numpy.__version__}" in report.facts["Packages"]
    assert b"<pre># &lt;b&gt;my own" in report.page.read_bytes()
