"""Real LaTeX, and the other programs that the report's tests need."""

import os
import shutil
import subprocess

import pytest


def needs(program):
    """CI must have it."""
    is_absent = not shutil.which(program) and not os.environ.get("CI")
    return pytest.mark.skipif(is_absent, reason=f"needs {program} on PATH")


def pasted(report):
    """A two-column paper with all the report's tables."""
    folder = report.folder.local
    tables = "".join((folder / f"{table.name}.tex").read_text("utf-8") for table in report.tables)
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    return rf"{preamble}\begin{{document}}.{tables}\end{{document}}"


def compile_latex(folder, source):
    """Writes paper.pdf, and returns the log."""
    (folder / "paper.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    return log


def text_of(pdf):
    return subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True)
