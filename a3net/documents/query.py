"""One question's answers, from the model's readings of the passages retrieved for it."""

from collections.abc import Iterator
from dataclasses import replace

from a3net.documents.collection import Documents
from a3net.documents.cues import Cues
from a3net.documents.layout_evidence import with_layout
from a3net.documents.passages import DocumentPassage
from a3net.inference.evidence import Answer, final_answers
from a3net.inference.model import ReadingModel, Span
from a3net.inference.reading import Reading, best_distinct
from a3net.text.pairs import Pair
from a3net.text.segmentation import Segmentation, segment


class Query:
    def __init__(self, question: str, documents: Documents, segmentation: Segmentation) -> None:
        self._cues, self._documents = Cues(question), documents
        retrieved = documents._retrieve(self._cues)
        self._owners = [owner for owner, _ in retrieved]
        self._found = [found for _, found in retrieved]
        asked = segment(question, segmentation)
        self.pairs = [Pair(asked, segment(f.passage.string, segmentation)) for f in self._found]

    def answers(
        self,
        model: ReadingModel,
        readings: Iterator[Reading],
        count: int,
        abstain: bool,
        top_k: int,
    ) -> list[Answer]:
        """Takes as many readings as it has pairs."""
        weighed = []
        for found, raw in zip(self._found, readings, strict=False):
            reading = self._located(found.passage, raw)
            if self._documents._files:
                reading = with_layout(self._cues, found, reading)
            reading = replace(reading, weight=found.weight)
            weighed.append(best_distinct(model, reading, count))

        def sentence(number: int, span: Span) -> str:
            passage = self._found[number].passage
            return passage.document.text[slice(*passage.sentence(span.start, span.start + 1))]

        return list(map(self._placed, final_answers(model, weighed, abstain, sentence)[:top_k]))

    def _located(self, passage: DocumentPassage, reading: Reading) -> Reading:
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

    def _placed(self, answer: Answer) -> Answer:
        owner, passage = self._owners[answer.passage], self._found[answer.passage].passage
        start, end = passage.sentence(answer.start, answer.end)
        return replace(
            answer,
            passage=owner,
            sentence=passage.document.text[start:end],
            sentence_start=start,
            heading=passage.document.heading(answer.start),
            **self._documents._place(owner, answer.start)._asdict(),
        )
