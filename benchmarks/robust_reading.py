"""How many right answers a model keeps among unrelated text, how well it abstains, and how
reliable its scores are.

python -m benchmarks.robust_reading MODEL FILE [--questions N]

FILE has one passage a question. Unrelated passages are those of the file's other questions that
do not hold the answer. "Kept" is the number of right answers (Strict) as a share of those that the
model gets from each question's own passage.
"""

import argparse
import json
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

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

    def are_right(found: list[list[Answer]]) -> list[bool]:
        pairs = zip(asked, found, strict=True)
        return [judge(q.passages[0].answers, [a.text for a in f], lexicon)[0] for q, f in pairs]

    def right(passages: Any, abstain: bool = False) -> int:
        return sum(are_right(answers(passages, abstain)))

    def refused(passages: Any) -> float:
        return 100 * sum(not found for found in answers(passages, abstain=True)) / len(asked)

    own = answers(lambda q: q.passages[0].text)
    alone = sum(are_right(own))
    kept = {
        "among_passages": right(hidden),
        "inside_a_long_text": right(lambda q: "".join(hidden(q, characters=CHARACTERS))),
        "when_abstaining": right(lambda q: q.passages[0].text, abstain=True),
    }
    return {
        "questions": len(asked),
        "right_from_own_passage": alone,
        "percent_kept": {name: 100 * count / alone for name, count in kept.items()},
        "percent_refused": {
            "an_unrelated_passage": refused(lambda q: next(unrelated(q))),
            "retrieved_from_unrelated": refused(lambda q: islice(unrelated(q), AMONG)),
        },
        "reliability": reliability([found[0].score for found in own], are_right(own)),
    }


def reliability(scores: list[float], right: list[bool]) -> list[dict[str, float]]:
    """How often the answers are right, for each fifth of the range of scores."""
    bands = np.minimum(np.array(scores) * 5, 4).astype(int)
    return [
        {
            "from": band / 5,
            "answers": int((bands == band).sum()),
            "mean_score": float(np.mean(scores, where=bands == band)),
            "share_right": float(np.mean(right, where=bands == band)),
        }
        for band in np.unique(bands).tolist()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--questions", type=int, help="only the first N")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
