"""An account of everything in a file that was not taken as it stood."""

from collections import Counter
from dataclasses import dataclass, field

from a3net.errors import InputError
from pipeline.ingest import limits

# The keys appear in `preprocess --json`.
REASONS = {
    "invalid_json": "not valid JSON",
    "undecodable": "bytes that are not valid in the file's encoding (--encoding names another)",
    "extra_cells": "more cells than the header (quote a cell that holds the separator)",
    "malformed": "a malformed record",
    "no_question": "no question",
    "no_passage": "no passage",
    "repeated": "a repeat of an earlier record, id included",
}
_KEPT = 10_000


class BadRecord(Exception):
    """Raised for a record to skip. `reason` is a key of REASONS."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(detail or REASONS[reason])
        self.reason = reason


@dataclass
class ReadLog:
    """The account of one file. It is complete once the last question has been read."""

    file: str = ""
    layout: str = ""
    encoding: str = ""
    # The shard being read, if the file is one of several.
    shard: str = ""
    # The column or path that each field came from, and the first record's other columns.
    columns: dict[str, str] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    # What was read.
    questions: int = 0
    passages: int = 0
    # Usable records: each row of a table, each question of other layouts.
    records: int = 0
    # Passages left out, by reason. A record too broken to tell counts as one.
    skipped: Counter[str] = field(default_factory=Counter)
    # Bad records: whole ones, single passages of good ones, and (place, problem) for each.
    bad_questions: int = 0
    bad_passages: int = 0
    bad: list[tuple[str, str]] = field(default_factory=list)
    # Wrong `answer_start` offsets that were found again from the answer's text.
    mended: int = 0
    # Passages whose answer is yes or no, and so cannot be trained on.
    not_spans: int = 0
    # Everything else that was mended or passed over: how often, and where first.
    notes: Counter[str] = field(default_factory=Counter)
    first_noted: dict[str, str] = field(default_factory=dict)

    @property
    def bad_records(self) -> int:
        return self.bad_questions + self.bad_passages

    def place(self, part: str, number: int | None = None, id: object = None) -> "Place":
        return Place(self, part, number, id, Place(self, self.shard) if self.shard else None)

    def summary(self) -> str:
        """How the file was read, in one line."""
        used = ", ".join(f"{field} from {quoted(name)}" for field, name in self.columns.items())
        unused = ", ".join(map(quoted, self.unused_columns[:10]))
        unused += ", ..." * (len(self.unused_columns) > 10)
        form = ", ".join(filter(None, (self.layout, self.encoding)))
        return f"{self.file} ({form}): {used}{f'; not read: {unused}' if unused else ''}."

    def warnings(self) -> list[str]:
        """What the user should hear about the file, a message each."""
        messages = []
        if self.bad_records:
            messages.append(f"{self.file}: skipped {self._listing(limits.BAD_RECORDS)}")
        for note, times in self.notes.items():
            often = f"{times:,} times, first at " if times > 1 else ""
            messages.append(f"{self.file}: {note} ({often}{self.first_noted[note]}).")
        return messages

    def to_json(self) -> dict[str, object]:
        return {
            "layout": self.layout,
            "encoding": self.encoding,
            "columns": self.columns,
            "unused_columns": self.unused_columns,
            "not_spans": self.not_spans,
            "skipped": dict(self.skipped),
            "mended": self.mended,
            "bad_records": self.bad_records,
            "bad": [{"place": place, "problem": problem} for place, problem in self.bad],
            "notes": dict(self.notes),
        }

    def check(self) -> None:
        """Refuse a file with nothing usable in it, or with too much that is not."""
        if not self.questions:
            found = f"only {self._listing(5)}" if self.bad else "being empty. Is it the right file?"
            raise InputError(f"{self.file} has no usable record, {found}")
        # Whole records and single passages each count against their own total.
        share = self.bad_questions / (self.bad_questions + self.records)
        share += self.bad_passages / (self.bad_passages + self.passages)
        if self.bad_records > limits.BAD_RECORDS and share > limits.BAD_SHARE:
            raise InputError(
                f"{self.file}: more than {limits.BAD_SHARE:.0%} of the records are bad. "
                f"Mend or remove them. It has {self._listing(limits.BAD_RECORDS)}"
            )

    def _listing(self, most: int) -> str:
        lines = [f"{self.bad_records:,} bad record{'s' * (self.bad_records > 1)}:"]
        lines += [f"{place}: {problem}" for place, problem in self.bad[:most]]
        if self.bad_records > most:
            lines.append(f"and {self.bad_records - most:,} more")
        return "\n  ".join(lines)


@dataclass(slots=True)
class Place:
    """A place in the file being read, such as "line 7", and what can be reported there."""

    log: ReadLog
    part: str
    number: int | None = None
    id: object = None
    outer: "Place | None" = None

    @property
    def name(self) -> str:
        """As in "record 3 (id 'Q7'), passage 2". Most places are never named."""
        name = f"{self.part} {self.number}" if self.number else self.part
        name += f" (id {quoted(self.id)})" if self.id not in (None, "") else ""
        return f"{self.outer.name}, {name}" if self.outer else name

    def inside(self, part: str, number: int, id: object = None) -> "Place":
        return Place(self.log, part, number, id, self)

    def skip_question(self, problem: BadRecord, passages: int = 1) -> None:
        self.log.bad_questions += 1
        self._skip(problem, passages)

    def skip_passage(self, problem: BadRecord) -> None:
        self.log.bad_passages += 1
        self._skip(problem, 1)

    def note(self, what: str) -> None:
        self.log.notes[what] += 1
        if what not in self.log.first_noted:
            self.log.first_noted[what] = self.name

    def error(self, message: str) -> InputError:
        return InputError(f"{self.log.file}, {self.name}: {message}")

    def check_length(self, what: str, length: int, limit: int) -> None:
        if length > limit:
            raise self.error(
                f"the {what} is longer than the limit of {limit:,} characters. "
                "Shorten it, split it or remove it."
            )

    def _skip(self, problem: BadRecord, passages: int) -> None:
        if passages:
            self.log.skipped[problem.reason] += passages
        if len(self.log.bad) < _KEPT:
            self.log.bad.append((self.name, str(problem)))


def quoted(text: object) -> str:
    """A user's text as it may stand in a message: short, with control characters spelled out."""
    shown = repr(text)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
