import csv
import json
import random
from html.parser import HTMLParser
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from jobs.commands.report import print_report
from pipeline.data.preprocess.stage import preprocess
from pipeline.experiment.grids import Grid, Role
from pipeline.report import escaping, mathematics, write_report
from tests import fabricated
from tests.typesetting import compile_latex, needs, pasted

SCRIPT = "<script>alert(1)</script>"
LABELS = {
    "base": "=1+1",
    "adversarial": r"[red]100% a_b _c_ & $x^{2$ #1 ~ \input{x} | *d* `e` --f",
    "noise": f"{SCRIPT} {{{{ 1 }}}} << 2 >>",
    "formula": r"$\lambda_\text{adv} \le 10^{-3}$, for $5 or $6 ≈ α",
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
    assert {"sub", "sup"} <= page.tags
    assert "λadv ≤ 10−3, for $5 or $6 ≈ α" in "".join(page.texts)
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


def test_mathematics_stays_mathematics_and_other_text_stays_text():
    assert escaping.latex(r"FGM, $\epsilon=0.1$ & $L_2$") == r"FGM, $\epsilon=0.1$ \& $L_2$"
    for text in "$5 or $6", r"$\input{x}$", "$a^b^c$", "$x}{$", "$50%$", "$^^5c$", "$ x $":
        assert escaping.latex(text) == escaping.plain_latex(text)
        assert escaping.html(text) == text


@needs("pdflatex")
@pytest.mark.long
def test_whatever_counts_as_mathematics_compiles(tmp_path):
    tokens = [*mathematics.SYMBOLS, "ε", r"\hat", r"\sqrt", r"\frac", r"\text", r"\mathrm"]
    tokens += [*"^_{}x2 '[<&\\", "{x}", "{a b}", "{}"] * 12
    luck = random.Random(0)
    labels = {"$" + "".join(luck.choices(tokens, k=luck.randint(1, 5))) + "$" for _ in range(9000)}
    formulas = [text for text in labels if len(mathematics.pieces(text)) > 1]
    assert len(formulas) > 500
    body = "\n\n".join(map(escaping.latex, formulas))
    compile_latex(tmp_path, rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")


@needs("pdflatex")
@pytest.mark.long
def test_latex_compiles_alone_and_pasted_into_two_columns(report):
    folder = report.folder.local
    compile_latex(folder, (folder / "report.tex").read_text("utf-8"))
    assert "caption{Table" not in pasted(report)
    assert "Overfull \\hbox" not in compile_latex(folder, pasted(report))
