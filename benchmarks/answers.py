"""How often the answers from folders are right, what the page shows, and how reliable scores are.

python -m benchmarks.answers MODEL FOLDERS QUESTIONS... [--fit] [--index FOLDER]

Each file of QUESTIONS has JSON lines with `question`, `answers` (none if the documents have no
answer) and `folder`, which lies in FOLDERS. `file` can give parts of the right files' paths.
`--fit` prints the weights for a3net/documents/chances.py. For that, `kind` can be "yesno" or
"list", where no span, or no single item, is the answer; or "empty", for an empty cell.
"""

import argparse
import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from a3net import Documents, Reader
from a3net.documents import chances
from a3net.documents.candidates import Candidate, Signs
from a3net.documents.context import context_of
from a3net.documents.query import Query
from a3net.inference.reading import CANDIDATES, read
from a3net.scoring import normalise
from a3net.text.ranking import distinct, subject_of, terms_of

Question = dict[str, Any]
Library = Callable[[str], Documents]
_PENALTY = 0.03  # times the weights' squared length
_SPARE = 20  # characters by which a right answer may be longer than the gold one, in fitting


def holds(text: str, golds: Sequence[str]) -> bool:
    """Whether a text has a gold answer, other than as part of a longer number."""
    patterns = (
        r"(?<!\d)" * gold[0].isdigit() + re.escape(gold) + r"(?!\d)" * gold[-1].isdigit()
        for gold in map(normalise, golds)
    )
    return any(re.search(pattern, normalise(text)) for pattern in patterns)


def measure(reader: Reader, library: Library, questions: Sequence[Question]) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    scored = []
    for question in questions:
        text, documents = question["question"], library(question["folder"])
        answers = reader.answer(text, documents)
        is_right = any(holds(answer.text, question["answers"]) for answer in answers)
        is_confident = any(answer.confident for answer in answers)
        scored += [(answer.score, is_right) for answer in answers]
        counts.update(confident=+is_confident, confident_and_right=+(is_confident and is_right))
        if not question["answers"]:
            counts.update(unanswerable=1, unanswerable_but_confident=+is_confident)
            continue
        first = [(p.text, p.document) for p in documents.search(text, 1)]
        if is_confident:
            first = [(answers[0].context, answers[0].document)]
        counts.update(answerable=1, right=+is_right)
        for name, shown in {"page": first, **_bm25(text, documents)}.items():
            counts[f"{name}_holds_it"] += any(_shows(*each, question) for each in shown)
            counts[f"{name}_characters"] += sum(len(each) for each, _ in shown)
    for name in [name for name in counts if name.endswith("_characters")]:
        counts[name] //= counts["answerable"]
    bins = [[s for s in scored if min(int(s[0] * 5), 4) == n] for n in range(5)]
    reliability = [
        dict(
            zip(("score", "right"), np.mean(own, 0).round(2).tolist(), strict=True),
            answers=len(own),
        )
        for own in bins
        if own
    ]
    return dict(sorted(counts.items())) | {"reliability": reliability}


def _shows(text: str, path: str | None, question: Question) -> bool:
    files = question.get("file") or [""]
    is_its_file = any(part in str(path) for part in ([files] if isinstance(files, str) else files))
    return is_its_file and holds(text, question["answers"])


def _bm25(question: str, documents: Documents) -> dict[str, list[tuple[str, str | None]]]:
    """Plain BM25's best passage: as it is indexed, and widened as the page's passages are."""
    assert documents._index
    scores = documents._index.scores(distinct(terms_of([subject_of(question)])))
    best = documents._passage(int(scores.argmax()))
    path = documents.paths[best.owner]
    return {
        "bm25": [(best.document.text[best.start : best.end], path)],
        "bm25_widened": [(context_of(best.document, best.start, best.end).text, path)],
    }


def fit(reader: Reader, library: Library, questions: Sequence[Question]) -> dict[str, Any]:
    """By maximum likelihood, for the signs that have a weight now."""
    model, cases = reader._model, []
    for question in questions:
        query = Query(question["question"], library(question["folder"]), model.inputs.segmentation)
        readings = read(model, query.pairs, CANDIDATES, distinct=False)
        cases.append((question, query.candidates(model, iter(readings))))
    return fit_weights(cases)


def fit_weights(cases: Sequence[tuple[Question, Sequence[Candidate]]]) -> dict[str, Any]:
    choices = [
        (
            np.array([c.signs for c in own]) * np.not_equal(chances.WHICH, 0),
            [_is_right(q, c) for c in own],
        )
        for q, own in cases
    ]
    which = _softmax_fit([(signs, right) for signs, right in choices if any(right)])
    bests = [(q, *best) for q, own in cases for best in chances.shares(own, which.tolist())[:1]]
    choices = []
    for question, best, share in bests:
        terms = np.r_[best.signs * np.not_equal(chances.WHETHER, 0), np.log(share), 1]
        if best.text:  # against "it is wrong", whose terms are 0
            is_right = _is_right(question, best)
            choices.append((np.array([terms, 0 * terms]), [is_right, not is_right]))
    *whether, share, bias = _softmax_fit(choices).round(2).tolist()

    def named(weights: Sequence[float]) -> dict[str, float]:
        return {name: w for name, w in zip(Signs._fields, weights, strict=True) if w}

    which_named = named(which.round(2).tolist())
    return {"WHICH": which_named, "WHETHER": named(whether), "SHARE": share, "BIAS": bias}


def _is_right(question: Question, candidate: Candidate) -> bool:
    kind, golds, text = question.get("kind"), question["answers"], candidate.text
    if not (text and golds):
        return not text and kind == "empty"
    if kind == "yesno" or (kind == "list" and candidate.signs.one_item):
        return False
    is_most = any(text in gold and len(text) >= 0.6 * len(gold) > 4 for gold in golds)
    is_tight = candidate.signs.at_length or len(text) < max(map(len, golds)) + _SPARE
    return is_most or bool(is_tight and holds(text, golds))


def _softmax_fit(choices: Sequence[tuple[np.ndarray, list[bool]]]) -> np.ndarray:
    """The weights under which each choice's right options are likeliest."""
    from scipy.optimize import minimize

    terms, right = (np.concatenate(parts) for parts in zip(*choices, strict=True))
    owners = np.repeat(np.arange(len(choices)), [len(own) for _, own in choices])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(terms @ weights)
        whole, won = np.bincount(owners, odds), np.bincount(owners, odds * right)
        gradient = odds * (1 / whole[owners] - right / won[owners]) @ terms
        penalty = _PENALTY * weights @ weights
        return np.log(whole / won).sum() + penalty, gradient + 2 * _PENALTY * weights

    return np.asarray(minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("folders", type=Path)
    parser.add_argument("questions", type=Path, nargs="+")
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--index", type=Path, help="keeps each folder's index")
    given = parser.parse_args()
    reader = Reader.load(given.model)
    library = functools.cache(
        lambda name: Documents.load(given.folders / name, index=given.index and given.index / name)
    )
    sets = {
        path.name: list(map(json.loads, path.read_text("utf-8").splitlines()))
        for path in given.questions
    }
    if given.fit:
        result = fit(reader, library, [question for own in sets.values() for question in own])
    else:
        result = {name: measure(reader, library, own) for name, own in sets.items()}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
