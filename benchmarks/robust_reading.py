"""How many right answers a model keeps among unrelated text, and how well it abstains.

python -m benchmarks.robust_reading MODEL FILE [--questions N]

FILE has one passage a question. Unrelated passages are those of the file's other questions that
do not hold the answer. "Kept" is the number of right answers (Strict) as a share of those that the
model gets from each question's own passage.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3net import Answer, Reader
from a3net.scoring import Lexicon, judge
from pipeline.ingest import Question, read_questions

AMONG, CHARACTERS = 200, 2000


def measure(model: Path, file: Path, questions: int | None = None) -> dict[str, Any]:
    reader, every, lexicon = Reader.load(model), list(read_questions(file)), Lexicon.builtin()
    asked, draw = every[:questions], random.Random(0)

    def unrelated(question: Question) -> Iterator[str]:
        golds = question.passages[0].answers
        texts = (other.passages[0].text for other in draw.sample(every, len(every)))
        own = question.passages[0].text
        return (text for text in texts if text != own and not any(g in text for g in golds))

    def hidden(question: Question, passages: int = AMONG, characters: float = 1e9) -> list[str]:
        texts: list[str] = []
        for text in unrelated(question):
            if len(texts) == passages or sum(map(len, texts)) >= characters:
                break
            texts.append(text)
        texts.insert(draw.randint(0, len(texts)), question.passages[0].text)
        return texts

    def answers(passages: Any, abstain: bool = False) -> list[list[Answer]]:
        return reader.answer_many(((q.text, passages(q)) for q in asked), abstain=abstain)

    def right(passages: Any, abstain: bool = False) -> int:
        pairs = zip(asked, answers(passages, abstain), strict=True)
        return sum(judge(q.passages[0].answers, [a.text for a in f], lexicon)[0] for q, f in pairs)

    alone = right(lambda q: q.passages[0].text)
    kept = {
        "among_passages": right(hidden),
        "inside_a_long_text": right(lambda q: "".join(hidden(q, characters=CHARACTERS))),
        "when_abstaining": right(lambda q: q.passages[0].text, abstain=True),
    }
    refused = sum(not found for found in answers(lambda q: next(unrelated(q)), abstain=True))
    return {
        "questions": len(asked),
        "right_from_own_passage": alone,
        "percent_kept": {name: 100 * count / alone for name, count in kept.items()},
        "percent_of_unrelated_refused": 100 * refused / len(asked),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--questions", type=int, help="only the first N")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
