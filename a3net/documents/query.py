"""One question's answers, from the model's readings of the passages retrieved for it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from a3net.documents.candidates import Candidate, candidates_in
from a3net.documents.chances import THRESHOLD, chances
from a3net.documents.collection import Documents
from a3net.documents.context import context_of
from a3net.documents.passages import DocumentPassage
from a3net.documents.spans import mended
from a3net.inference.evidence import Answer, final_answers
from a3net.inference.model import ReadingModel, Span
from a3net.inference.reading import Reading, best_distinct
from a3net.scoring import normalise
from a3net.text.pairs import Pair
from a3net.text.segmentation import Segmentation, segment


class Query:
    def __init__(self, question: str, documents: Documents, segmentation: Segmentation) -> None:
        self._documents, self._found = documents, documents._retrieve(question)
        wordings = {found.cues.question for found in self._found}
        asked = {wording: segment(wording, segmentation) for wording in wordings}
        self.pairs = [
            Pair(asked[found.cues.question], segment(found.passage.string, segmentation))
            for found in self._found
        ]

    def answers(
        self,
        model: ReadingModel,
        readings: Iterator[Reading],
        count: int,
        abstain: bool,
        top_k: int,
    ) -> list[Answer]:
        """Takes as many readings as it has pairs."""
        if self._documents._files:
            found = self._of_files(model, self.candidates(model, readings))
        else:
            found = self._of_strings(model, self._located(readings), count)
        answers = list(map(self._placed, itertools.islice(found, top_k)))
        return [] if abstain and answers and not answers[0].confident else answers

    def candidates(self, model: ReadingModel, readings: Iterator[Reading]) -> list[Candidate]:
        """Of files. Takes as many readings as it has pairs."""
        assert self._documents._index
        index, candidates = self._documents._index, []
        for number, reading in enumerate(self._located(readings)):
            if not model.config.can_abstain:
                reading = replace(reading, presence=0.5)  # it cannot tell
            candidates += candidates_in(number, self._found[number], reading, index)
        return candidates

    def _of_files(self, model: ReadingModel, candidates: Sequence[Candidate]) -> Iterator[Answer]:
        shown: set[str] = set()
        for candidate, chance in chances(candidates):
            if not candidate.text and not shown:
                return  # the cell that is asked for is empty, and no other can stand in for it
            if candidate.text and candidate.sentence not in shown:
                shown.add(candidate.sentence)
                confident = chance >= max(model.threshold, THRESHOLD)
                place = candidate.found, candidate.start, candidate.end
                yield Answer(candidate.text, chance, *place, confident=confident)

    def _of_strings(
        self, model: ReadingModel, readings: Sequence[Reading], count: int
    ) -> Iterator[Answer]:
        def sentence(number: int, span: Span) -> str:
            passage = self._found[number].passage
            return passage.document.text[slice(*passage.sentence(span.start, span.start + 1))]

        distinct = [best_distinct(model, reading, count) for reading in readings]
        shown: set[str] = set()
        for answer in (answers := final_answers(model, distinct, source=sentence)):
            text, cues = readings[answer.passage].passage, self._found[answer.passage].cues
            if bounds := mended(text, answer.start, answer.end, cues, known_unit=True):
                start, end = bounds
                if (key := normalise(text[start:end])) not in shown:
                    shown.add(key)
                    yield replace(answer, text=text[start:end], start=start, end=end)
        if not shown:  # the passages offer nothing else
            yield from (replace(answer, confident=False) for answer in answers[:1])

    def _located(self, readings: Iterator[Reading]) -> list[Reading]:
        return [_located(f.passage, r) for f, r in zip(self._found, readings, strict=False)]

    def _placed(self, answer: Answer) -> Answer:
        passage = self._found[answer.passage].passage
        document = passage.document
        start, end = passage.sentence(answer.start, answer.end)
        context = context_of(document, answer.start, answer.end)
        return replace(
            answer,
            passage=passage.owner,
            sentence=document.text[start:end],
            sentence_start=start,
            heading=document.heading(answer.start),
            context=context.text,
            context_offset=context.offset + answer.start - context.start,
            **self._documents._citation(passage.owner, answer.start),
        )


def _located(passage: DocumentPassage, reading: Reading) -> Reading:
    """With the document's offsets. Of a sentence's copies, only the best keeps its spans."""
    text, spans = passage.document.text, []
    first_copy: dict[tuple[str, str], int] = {}
    for span in reading.spans:
        if bounds := passage.locate(span.start, span.end):
            if passage.repeats_itself:
                start, end = passage.sentence(bounds[0], bounds[0] + 1)
                key = text[start:end], text[slice(*bounds)]
                if first_copy.setdefault(key, start) != start:
                    continue
            spans.append(span if bounds == span[:2] else Span(*bounds, span.score))
    return Reading(text, spans, reading.presence)
