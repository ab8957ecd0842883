"""The built-in sample: seeded, synthetic questions and passages in WebQA's repack layout."""

import json
from pathlib import Path
from random import Random
from typing import Any

from a3net.scoring.matching import NO_ANSWER
from pipeline.data.preprocess.content import SYNTHETIC_PREFIX
from pipeline.data.synthetic.world import FILLERS, GENERATORS, OPENINGS, RELATIONS, Relation
from pipeline.storage import Location

_MOST_QUESTIONS = 10_000  # well below the number of distinct facts in the made-up world


def write_sample(folder: Path, seed: int = 0, questions: int = 1200) -> None:
    """Write `questions` training questions, a fifth as many for validation, and 30% for test.

    As in WebQA, a training question has several passages, some of them negative, and the others
    have one. No fact is asked about twice.
    """
    if not 5 <= questions <= _MOST_QUESTIONS:
        raise ValueError(f"The sample has from 5 to {_MOST_QUESTIONS:,} training questions.")
    random = Random(seed)
    asked: set[tuple[Relation, str]] = set()
    sizes = {"train": questions, "validation.ann": questions // 5, "test.ann": questions * 3 // 10}
    for split, size in sizes.items():
        records: dict[str, Any] = {}
        while len(records) < size:
            relation = random.choice(RELATIONS)
            subject = GENERATORS[relation.subject](random)
            if (relation, subject) not in asked:
                key = f"{SYNTHETIC_PREFIX}{len(asked):05}"
                asked.add((relation, subject))
                records[key] = _Topic(random, relation, subject).record(key, split == "train")
        content = json.dumps(records, ensure_ascii=False).encode()
        (Location(folder) / f"me_{split}.json").write_bytes(content)


class _Topic:
    """One fact to ask about, and distractor facts around it."""

    def __init__(self, random: Random, relation: Relation, subject: str) -> None:
        self.random, self.relation, self.subject = random, relation, subject
        self.answer = GENERATORS[relation.answer](random)
        self.sibling = next(r for r in RELATIONS if r != relation and r[:2] == relation[:2])
        self.sibling_answer = self._another(relation.answer, self.answer)

    def record(self, key: str, for_training: bool) -> dict[str, Any]:
        random = self.random
        # People are not consistent about units either, which is what Fuzzy forgives.
        gold = self.answer.rstrip("年") if random.random() < 0.1 else self.answer
        passages = [(self._positive(), gold)]
        if for_training:
            passages += [(self._positive(), gold) for _ in range(random.randint(0, 2))]
            passages += [(self._negative(), NO_ANSWER) for _ in range(random.randint(0, 2))]
            random.shuffle(passages)
        return {
            "question": random.choice(self.relation.questions.split("|")).format(s=self.subject),
            "evidences": {
                f"{key}#{number:02}": {"evidence": text, "answer": [answer]}
                for number, (text, answer) in enumerate(passages)
            },
        }

    def _positive(self) -> str:
        sentences = [self._state(self.relation, self.subject, self.answer)]
        if self.random.random() < 0.5:
            sentences.append(self._state(self.sibling, self.subject, self.sibling_answer))
        if self.random.random() < 0.2:
            sentences.append(self._about_another_subject())
        if self.random.random() < 0.1:
            sentences.append(self._state(self.relation, self.subject, self.answer))
        return self._passage(sentences)

    def _negative(self) -> str:
        sibling = self._state(self.sibling, self.subject, self.sibling_answer)
        misleading = [sibling, self._about_another_subject()]
        return self._passage(self.random.sample(misleading, self.random.randint(1, 2)))

    def _passage(self, sentences: list[str]) -> str:
        random = self.random
        if random.random() < 0.3:
            other = random.choice([r for r in RELATIONS if r.answer != self.relation.answer])
            sentences.append(self._state(other, *(GENERATORS[kind](random) for kind in other[:2])))
        if random.random() < 0.2:
            sentences.append(random.choice(FILLERS).format(s=self.subject))
        random.shuffle(sentences)
        return random.choice(OPENINGS) + random.choice("，。；").join(sentences) + "。"

    def _about_another_subject(self) -> str:
        subject = self._another(self.relation.subject, self.subject)
        return self._state(self.relation, subject, self._another(self.relation.answer, self.answer))

    def _state(self, relation: Relation, subject: str, answer: str) -> str:
        return self.random.choice(relation.statements.split("|")).format(s=subject, a=answer)

    def _another(self, kind: str, than: str) -> str:
        while than in (other := GENERATORS[kind](self.random)):
            pass
        return other
