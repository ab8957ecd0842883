import csv
import json
import shutil
import subprocess
from html.parser import HTMLParser
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from jobs.commands.report import print_report
from pipeline.data.preprocess.stage import preprocess
from pipeline.experiment.grids import Grid, Role
from pipeline.report import escaping, write_report
from tests import fabricated

SCRIPT = "<script>alert(1)</script>"
LABELS = {
    "base": "=1+1",
    "adversarial": r"[red]100% a_b _c_ & $x^{2$ #1 ~ \input{x} | *d* `e` --f",
    "noise": f"{SCRIPT} {{{{ 1 }}}} << 2 >>",
    "control": "-2+3\x1b[2J\nnext",
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    files = {split: folder / f"{split}.jsonl" for split in ("train", "validation", "test")}
    for split, file in files.items():
        pair = {"passage": f"{SCRIPT}它在杭州。", "answer": "杭州"}
        lines = [pair | {"question": f"<img src=x>{split}{n}在哪？"} for n in range(4)]
        file.write_text("\n".join(map(json.dumps, lines)))
    workspace = fabricated.with_empty_store(folder / "work 100% %41?#")
    dataset = preprocess(workspace, None, name="@SUM(1) $_", **files)
    rows = [
        {"name": name, "label": label, "set": {"model.hidden": hidden}}
        | ({"role": name} if name in get_args(Role) else {})
        for hidden, (name, label) in enumerate(LABELS.items(), 1)
    ]
    grids = [Grid(name=name, base="base", rows=rows) for name in ("main", "../=a b%")]
    _, planned = fabricated.plan(workspace, dataset, grids, seeds=[1])
    for name, row in planned.items():
        fabricated.train(workspace, dataset, row, skill=5 if name == "adversarial" else -5)
    return write_report(workspace)


def test_html(report):
    page = Page((report.folder.local / "report.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert {LABELS["adversarial"], LABELS["noise"], "<img src=x>test0在哪？"} <= set(page.texts)
    assert f"{SCRIPT[2:]}它在" in page.texts  # a passage, after its marked span


def test_markdown(report):
    text = (report.folder.local / "report.md").read_text("utf-8")
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))
    assert not page.tags & {"script", "em", "code", "a"}
    assert {LABELS["adversarial"], LABELS["noise"]} <= set(page.texts)


def test_csv_has_no_formulas_and_keeps_numbers(report):
    with (report.folder.local / "table4.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = {line["row"]: line for line in csv.DictReader(file)}
    assert (lines["base"]["label"], lines["base"]["data"]) == ("'=1+1", "'@SUM(1) $_")
    assert lines["control"]["label"] == r"'-2+3\x1b[2J\nnext"
    assert escaping.spreadsheet(-1.5) == -1.5


def test_a_grids_name_cannot_leave_the_folder(report):
    assert len(list(report.folder.local.glob("grid-a-b-??????.csv"))) == 1


def test_terminal(report, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    print_report(report)
    shown = capsys.readouterr().out
    assert LABELS["adversarial"] in shown
    assert "\x1b[2J" not in shown


def test_latex_escapes():
    assert escaping.latex(r"[5% a_b & \x{}") == r"{[}5\% a\_b \& \textbackslash{}x\{\}"
    assert escaping.latex("v_hat_p1, a.w_p=1 --x") == r"$\hat{v}^{P1}$, a.w\_p=1 -{}-x"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("document", ["report.tex", "paper.tex"])
def test_latex_compiles_alone_and_pasted_into_two_columns(report, document):
    folder = report.folder.local
    tables = "".join((folder / f"{table.name}.tex").read_text("utf-8") for table in report.tables)
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}.{tables}\end{{document}}")
    assert "caption{Table" not in tables
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", document]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert document == "report.tex" or b"Overfull \\hbox" not in done.stdout
