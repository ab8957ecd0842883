"""Files that studies were tested on. `tests/<id>.json` keeps the gold answers for their reports."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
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
    source: str = ""  # the file's whole path, and its split
    abstains: bool = False  # whether its measure expects some questions to go unanswered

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
        slug = re.sub("[^a-z0-9]+", "-", name.lower().partition(".")[0])[:30].strip("-") or "file"
        texts = dict(zip(gold.question_numbers, (q.text for q, _ in gold.pairs), strict=True))
        seen = {}
        for used in _USES:
            asked = set(map(text_key, dataset.split(used).table["question"].unique().to_pylist()))
            seen[used] = sum(text_key(text) in asked for text in texts.values())
        source = str(Path(file).resolve()) + f" ({split})" * bool(split)
        return cls(f"{slug}-{_content(gold)}", name, gold, seen, source)

    def add_to(self, workspace: Location, study: str) -> Self:
        """Make it a test of this study, in place of what the file held before.

        The same content under another name is the same test.
        """
        known = (file for file in _files(workspace) if file.name.endswith(f"{self.id[-13:]}.json"))
        file = next(known, workspace / "tests" / f"{self.id}.json")
        questions = [
            [q.id, q.text, [[p.id, p.answers] for p in q.passages]] for q in self.gold.questions
        ]
        with file.lock():
            studies = file.read_json(FORMAT)["studies"] if file.exists() else {}
            studies[study] = {"name": self.name, "seen": self.seen, "source": self.source}
            file.write_json({"format": FORMAT, "studies": studies, "questions": questions})
        for other in _files(workspace):
            if other.name != file.name:
                _forget(other, study, self._succeeds)
        return replace(self, id=file.name.removesuffix(".json"))

    def _succeeds(self, entry: dict[str, Any]) -> bool:
        """A namesake that is still in another folder is another test. 0.2.0 stored no source."""
        source = entry.get("source", "")
        paths = source, source.rpartition(" (")[0]  # the second is without a split
        is_elsewhere = source != self.source and any(map(os.path.exists, paths))
        return entry["name"] == self.name and not is_elsewhere

    @cached_property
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
        scores = run.read(f"files/{self.id}")
        is_current = scores and scores.get("abstains", False) == self.abstains
        return bool(is_current) and run.predictions(self.tests[0].name).exists()

    def answer(self, model: "Model") -> Answers:
        from pipeline.evaluation.predict import predict_all  # only workers pay for importing torch

        abstain = self.abstains and model.config.can_abstain
        return [line["answers"] for line in predict_all(model, self.gold.questions, abstain)]

    def keep(self, run: RunFolder, answers: Answers) -> None:
        """The scores go last, as they vouch for the predictions."""
        self.tests[0].keep(run, answers)
        scores = (test.scores(run_metric(run), answers) for test in self.tests)
        cases = dict(zip(("mean", "worst"), scores, strict=False))
        run.write(f"files/{self.id}", {"name": self.name, "abstains": self.abstains, **cases})


def file_tests(workspace: Location, study: str, lexicon: Lexicon) -> list[FileTest]:
    """No two have the same name."""
    found = []
    for file in _files(workspace):
        stored, id = file.read_json(FORMAT), file.name.removesuffix(".json")
        try:
            if own := stored["studies"].get(study):
                gold = Gold([_question(*each) for each in stored["questions"]], lexicon)
                found.append(FileTest(id, own["name"], gold, own["seen"], own.get("source", "")))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged. Delete it and run `evaluate` again.") from error
    for longer in (
        lambda test: "/".join(Path(test.source or test.name).parts[-2:]),
        lambda test: f"{test.name} [{test.id[-6:]}]",
    ):
        names = Counter(test.name for test in found)
        found = [replace(t, name=longer(t)) if names[t.name] > 1 else t for t in found]
    return found


def answered_name(run: RunFolder, gold: Gold) -> str | None:
    """The name of the run's predictions for a file with just this content, if it has answered."""
    files = (run.folder / "predictions" / "files").children()
    ending = f"-{_content(gold)}.jsonl"
    return next((f"files/{f.name[:-6]}" for f in files if f.name.endswith(ending)), None)


def forget_study(workspace: Location, study: str) -> None:
    """For a study that is being removed."""
    for file in _files(workspace):
        _forget(file, study, lambda entry: True)


def _forget(file: Location, study: str, is_meant: Callable[[dict[str, Any]], bool]) -> None:
    """A file that no other study has goes too."""
    with file.lock():
        stored = file.read_json(FORMAT)
        if study in stored["studies"] and is_meant(stored["studies"].pop(study)):
            file.write_json(stored) if stored["studies"] else file.remove()


def _content(gold: Gold) -> str:
    return digest([[q.id, q.text, p.id, p.text, p.answers] for q, p in gold.pairs])


def _files(workspace: Location) -> list[Location]:
    files = (workspace / "tests").children()
    return [file for file in files if re.fullmatch(r"[a-z0-9-]+-[0-9a-f]{12}\.json", file.name)]


def _question(id: str, text: str, passages: list[Any]) -> Question:
    return Question(id, text, tuple(Passage(p, "", "positive", tuple(a)) for p, a in passages))
