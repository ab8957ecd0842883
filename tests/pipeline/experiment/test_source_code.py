"""The fingerprint covers all code that training runs, and only what that code does."""

import sys
from pathlib import Path

import pytest

from pipeline.experiment.runs import digest
from pipeline.experiment.source_code import parse, training_code
from tests.tasks import fit, small_task

PROJECT = Path(__file__).parents[3]
# Training calls these, but they only name, open and store things.
BOOKKEEPING = (
    "pipeline.evaluation.prediction_files",
    *("a3net.errors", "a3net.plugins", "pipeline.storage", "pipeline.console"),
    *("pipeline.experiment.", "pipeline.data.manifest"),
)
NOT_FOR_THE_TRAINER = ("a3net.objectives.adversary", "a3net.models.a3net_numpy")
SOURCE = '''
"""Notes."""
@decorated(u"字", 1e3, b"\\xff")
class Layer(Base):
    width: int = 0x10  # a comment
    def forward(self, x, *, scale=None):
        """More notes."""
        return [f"{x!r:>{self.width}} of " "{}" f"{y:.2f}{x=}" for y in x[1:] if not y], (scale,)
'''


def test_it_covers_every_module_that_a_training_runs(sample_dataset, tmp_path):
    task, called = small_task(tmp_path, sample_dataset, "train.epochs=1"), set()
    fit(small_task(tmp_path / "imports", sample_dataset, "train.epochs=1"))
    sys.setprofile(lambda frame, *_: called.add(frame.f_globals.get("__name__") or ""))
    try:
        fit(task)
    finally:
        sys.setprofile(None)
    own = {name for name in called if name.startswith(("a3net.", "pipeline."))}
    assert "pipeline.training.trainer" in own
    assert {n for n in own if not n.startswith(BOOKKEEPING)} - training_code(
        PROJECT
    ).keys() == set()


def test_it_covers_every_model_method_and_kernel_but_no_documents_reports_or_commands():
    covered = training_code(PROJECT).keys()
    for package in "models", "objectives", "nn":
        for file in (PROJECT / "a3net" / package).rglob("[!_]*.py"):
            name = ".".join(file.relative_to(PROJECT).with_suffix("").parts)
            assert name in covered or name.startswith(NOT_FOR_THE_TRAINER)
    outside = ("a3net.documents", "pipeline.report", "pipeline.tracking", "pipeline.ingest", "jobs")
    assert not [name for name in covered if name.startswith(outside)]


def test_code_counts_wherever_it_is_moved_and_however_it_is_imported(tmp_path):
    files = {
        "pipeline/training/a.py": "def f():\n    from a3net.new import moved\nK = 'a3net.late:K'",
        "a3net/new/__init__.py": "",
        "a3net/new/moved.py": "from ..near import x\nif TYPE_CHECKING:\n    import a3net.unused",
        **dict.fromkeys(["a3net/near.py", "a3net/late.py", "a3net/unused.py"], "x = 1"),
    }
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    for name in files:
        before = training_code(tmp_path)
        (tmp_path / name).write_text(f"{files[name]}\ny = 2")
        assert (training_code(tmp_path) == before) == (name == "a3net/unused.py"), name


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("a comment", "another", False),
        ('"""More notes."""', "", False),
        ("0x10", "(\n16\n)", False),
        ('u"字"', "'\\u5b57'", False),
        ("\n", "\r\n\r\n", False),
        ("0x10", "16.0", True),
        ("None", "False", True),
        ("x[1:]", "x[:1]", True),
        ("(scale,)", "(scale)", True),
        (".2f", ".3f", True),
    ],
)
def test_only_an_edit_of_what_the_code_does_counts(old, new, counts):
    assert (parse(SOURCE.replace(old, new)).form != parse(SOURCE).form) == counts


def test_the_form_is_the_same_on_every_version_of_python():
    assert digest(parse(SOURCE).form) == "b58009540b38"
