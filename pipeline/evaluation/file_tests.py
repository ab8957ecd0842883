"""Files that studies were tested on. `tests/<id>.json` keeps the gold answers for their reports."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from a3net.errors import InputError
from a3net.scoring import Lexicon
from a3net.scoring.metrics import Answers
from pipeline.data.dataset import Dataset
from pipeline.data.groups import text_key
from pipeline.evaluation.gold import Gold, read_gold
from pipeline.evaluation.tests import Test, run_metric
from pipeline.experiment.runs import RunFolder, digest
from pipeline.ingest import Passage, Question, ReadOptions
from pipeline.storage import Location

if TYPE_CHECKING:
    from a3net.models.base import Model

FORMAT = 1

_USES = {
    "train": "in the training data",
    "validation": "in the validation data, which chose epochs",
}


@dataclass(frozen=True)
class FileTest:
    id: str  # the name that it first had, and a hash of its content
    name: str
    gold: Gold  # as stored, without the passages' text
    seen: dict[str, int]  # how many of its questions a split of the study's data has, by split

    @classmethod
    def read(
        cls,
        file: Path,
        dataset: Dataset,
        split: str | None = None,
        options: ReadOptions | None = None,
    ) -> Self:
        """A test for runs that were trained on `dataset`, whose lexicon it takes."""
        gold = Gold(read_gold(file, split, None, options)[0].questions, dataset.lexicon())
        gold, name = gold.labelled(), Path(file).resolve().name + f" ({split})" * bool(split)
        content = digest([[q.id, q.text, p.id, p.text, p.answers] for q, p in gold.pairs])
        slug = re.sub("[^a-z0-9]+", "-", name.lower().partition(".")[0])[:30].strip("-") or "file"
        texts = dict(zip(gold.question_numbers, (q.text for q, _ in gold.pairs), strict=True))
        seen = {}
        for used in _USES:
            asked = set(map(text_key, dataset.split(used).table["question"].unique().to_pylist()))
            seen[used] = sum(text_key(text) in asked for text in texts.values())
        return cls(f"{slug}-{content}", name, gold, seen)

    def add_to(self, workspace: Location, study: str) -> Self:
        """Make it a test of this study. The same content under another name is the same test."""
        known = (file for file in _files(workspace) if file.name.endswith(f"{self.id[-13:]}.json"))
        file = next(known, workspace / "tests" / f"{self.id}.json")
        questions = [
            [q.id, q.text, [[p.id, p.answers] for p in q.passages]] for q in self.gold.questions
        ]
        with file.lock():
            studies = file.read_json(FORMAT)["studies"] if file.exists() else {}
            studies[study] = {"name": self.name, "seen": self.seen}
            file.write_json({"format": FORMAT, "studies": studies, "questions": questions})
        return replace(self, id=file.name.removesuffix(".json"))

    @property
    def tests(self) -> list[Test]:
        """All the pairs and, where questions have variants, each one's worst."""
        cases = ["mean", "worst case"] if self.gold.originals else [""]
        return [
            Test(
                f"files/{self.id}",
                f"{self.name} ({case})" if case else self.name,
                self.gold,
                {"file": self.name, "case": case or "mean"},
                worst_case=case == "worst case",
            )
            for case in cases
        ]

    @property
    def cautions(self) -> list[str]:
        total = self.gold.question_numbers.max() + 1
        return [
            f"{count:,} of the {total:,} questions of {self.name} are {_USES[split]}, so its "
            "scores are optimistic."
            for split, count in self.seen.items()
            if count
        ]

    def is_scored(self, run: RunFolder) -> bool:
        return run.predictions(self.tests[0].name).exists() and bool(run.read(f"files/{self.id}"))

    def answer(self, model: "Model") -> Answers:
        from pipeline.evaluation.predict import predict_all  # only workers pay for importing torch

        return [line["answers"] for line in predict_all(model, self.gold.questions)]

    def keep(self, run: RunFolder, answers: Answers) -> None:
        """The scores go last, as they vouch for the predictions."""
        self.tests[0].keep(run, answers)
        scores = (test.scores(run_metric(run), answers) for test in self.tests)
        cases = dict(zip(("mean", "worst"), scores, strict=False))
        run.write(f"files/{self.id}", {"name": self.name, **cases})


def file_tests(workspace: Location, study: str, lexicon: Lexicon) -> list[FileTest]:
    found = []
    for file in _files(workspace):
        stored = file.read_json(FORMAT)
        try:
            if own := stored["studies"].get(study):
                gold = Gold([_question(*each) for each in stored["questions"]], lexicon)
                found.append(
                    FileTest(file.name.removesuffix(".json"), own["name"], gold, own["seen"])
                )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged. Delete it and run `evaluate` again.") from error
    return found


def forget_study(workspace: Location, study: str) -> None:
    """For a study that is being removed. A file that no other study has goes with it."""
    for file in _files(workspace):
        with file.lock():
            stored = file.read_json(FORMAT)
            if stored["studies"].pop(study, None):
                file.write_json(stored) if stored["studies"] else file.remove()


def _files(workspace: Location) -> list[Location]:
    files = (workspace / "tests").children()
    return [file for file in files if re.fullmatch(r"[a-z0-9-]+-[0-9a-f]{12}\.json", file.name)]


def _question(id: str, text: str, passages: list[Any]) -> Question:
    return Question(id, text, tuple(Passage(p, "", "positive", tuple(a)) for p, a in passages))
