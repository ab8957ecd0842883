"""Files that studies were tested on. `tests/<id>.json` keeps the gold answers for their reports."""

import re
from dataclasses import dataclass
from typing import Any, Self

from a3net.errors import InputError
from a3net.scoring import Lexicon
from a3net.scoring.metrics import Answers, Metric
from pipeline.data.dataset import Dataset
from pipeline.data.groups import text_key
from pipeline.evaluation.gold import Gold
from pipeline.evaluation.tests import Test
from pipeline.experiment.runs import Run, digest
from pipeline.ingest import Passage, Question
from pipeline.storage import Location

FORMAT = 1

_USES = {
    "train": "in the training data",
    "validation": "in the validation data, which chose epochs",
}


@dataclass(frozen=True)
class FileTest:
    id: str  # the name that it first had, and a hash of its content
    name: str
    gold: Gold  # without the passages' text
    seen: dict[str, int]  # how many of its questions a split of the study's data has, by split

    @classmethod
    def add(cls, workspace: Location, study: str, dataset: Dataset, name: str, gold: Gold) -> Self:
        """Make the questions a test of this study. The same content is the same test."""
        content = digest([[q.id, q.text, p.id, p.text, p.answers] for q, p in gold.pairs])
        slug = re.sub("[^a-z0-9]+", "-", name.lower().partition(".")[0])[:30].strip("-") or "file"
        known = (file for file in _files(workspace) if file.name.endswith(f"-{content}.json"))
        file, gold = next(known, workspace / "tests" / f"{slug}-{content}.json"), gold.labelled()
        keys = [text_key(q.text) for n, q in enumerate(gold.questions) if n not in gold.originals]
        seen = {}
        for split in _USES:
            asked = set(map(text_key, dataset.split(split).table["question"].unique().to_pylist()))
            seen[split] = sum(key in asked for key in keys)
        questions = [
            [q.id, q.text, [[p.id, p.answers] for p in q.passages]] for q in gold.questions
        ]
        with file.lock():
            studies = file.read_json(FORMAT)["studies"] if file.exists() else {}
            studies[study] = {"name": name, "seen": seen}
            file.write_json({"format": FORMAT, "studies": studies, "questions": questions})
        return cls(file.name.removesuffix(".json"), name, gold, seen)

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
        total = len(self.gold.questions) - len(self.gold.originals)
        return [
            f"{count:,} of the {total:,} questions of {self.name} are {_USES[split]}, so its "
            "scores are optimistic."
            for split, count in self.seen.items()
            if count
        ]

    def is_scored(self, run: Run) -> bool:
        return run.predictions(self.tests[0].name).exists() and bool(run.read(f"files/{self.id}"))

    def keep(self, run: Run, metric: Metric, answers: Answers) -> None:
        """The scores go last, as they vouch for the predictions."""
        self.tests[0].keep(run, answers)
        scores = {
            "worst" if t.worst_case else "mean": t.scores(metric, answers) for t in self.tests
        }
        run.write(f"files/{self.id}", {"name": self.name, **scores})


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
