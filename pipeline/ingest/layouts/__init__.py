"""The layouts of data files. A new one is a module here and an entry in LAYOUTS."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pipeline.ingest.layouts import nested, original, squad, table
from pipeline.ingest.records import Question
from pipeline.ingest.values import Fields, RawRecord


@dataclass(frozen=True)
class Layout:
    name: str
    # Whether a record with these fields is in this layout.
    matches: Callable[[Fields], bool]
    # The questions of a record, with "" for each id that the file lacks. May raise BadRecord.
    read: Callable[[RawRecord, Fields], Iterable[Question]]
    # Whether a record is one passage, to be gathered with the others of its question.
    gathered: bool = False


# The first that matches a file's first recognisable record is the file's layout.
LAYOUTS = (
    Layout("original", original.matches, original.read),
    Layout("repack", nested.is_repack, nested.read),
    Layout("passage list", nested.is_passage_list, nested.read),
    Layout("SQuAD", squad.is_paragraph, squad.read_paragraph),
    Layout("flat SQuAD", squad.is_flat, squad.read_flat),
    Layout("table", table.matches, table.read, gathered=True),
)
# Where passages are not needed, for a file in none of those.
QUESTIONS_ALONE = Layout(
    "questions", table.is_question_alone, table.read_question_alone, gathered=True
)
