"""A question's answers, from the evidence of several passages."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from a3net.inference.model import ReadingModel, Span
from a3net.inference.reading import Reading
from a3net.scoring import normalise


@dataclass(frozen=True)
class Answer:
    """`text` is `passages[passage][start:end]`. Scores lie between 0 and 1.

    The other fields show where it stands. `sentence` is the row, for a table's cell, and starts at
    `sentence_start` of the same text. `heading` has the title and headings, outermost first.
    `context` is the paragraph, clause or list, and has the answer at `context_offset`.
    """

    text: str
    score: float
    passage: int
    start: int
    end: int
    sentence: str = field(default="", compare=False)
    sentence_start: int = field(default=0, compare=False)
    heading: str = field(default="", compare=False)
    document: str | None = field(default=None, compare=False)
    page: int | None = field(default=None, compare=False)
    line: int = field(default=1, compare=False)
    cited_by: str = field(default="line", compare=False)  # or row, page, slide or heading
    context: str = field(default="", compare=False)
    context_offset: int = field(default=0, compare=False)
    confident: bool = field(default=False, compare=False)  # whether it passes the threshold


Source = Callable[[int, Span], Hashable]


def _passage(number: int, span: Span) -> int:
    return number


def final_answers(
    model: ReadingModel,
    readings: Sequence[Reading],
    abstain: bool = False,
    source: Source = _passage,
) -> list[Answer]:
    """The combined answers, with calibrated scores if the model has a calibration. Abstaining
    judges the best one, and withholds all or none."""
    if not (answers := combine(readings, source)):
        return []
    presence, calibration = readings[answers[0].passage].presence, model.calibration
    judged = []
    for number, answer in enumerate(answers):
        score = calibration.chance(answer.score, presence) if calibration else answer.score
        # With no calibration, a model's threshold is for the presence of its best answer.
        by_presence = model.config.can_abstain and not calibration
        confidence = presence * (number == 0) if by_presence else score
        judged.append(replace(answer, score=score, confident=bool(confidence >= model.threshold)))
    return [] if abstain and not judged[0].confident else judged


def combine(readings: Sequence[Reading], source: Source = _passage) -> list[Answer]:
    """The answers, best first. Each one's score is its share of the evidence.

    Evidence is weighted by its passage's presence, and counts once for each `source`.
    An answer is shown where its evidence is strongest.
    """
    evidence: dict[str, dict[Hashable, tuple[float, int, Span]]] = {}
    presences: dict[Hashable, float] = {}
    for i, reading in enumerate(readings):
        if not reading.spans:
            continue
        best, presence = source(i, reading.spans[0]), reading.presence
        presences[best] = max(presences.get(best, 0.0), presence)
        for span in reading.spans:
            found = evidence.setdefault(normalise(reading.passage[span.start : span.end]), {})
            key, weight = source(i, span), presence * span.score
            if key not in found or weight > found[key][0]:
                found[key] = weight, i, span

    total, answers = max(1.0, sum(presences.values())), []
    for found in evidence.values():
        _, i, (start, end, _) = max(found.values(), key=lambda item: item[0])
        score = min(1.0, sum(weight for weight, _, _ in found.values()) / total)
        answers.append(Answer(readings[i].passage[start:end], score, i, start, end))
    return sorted(answers, key=lambda answer: -answer.score)
