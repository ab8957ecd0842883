"""Data files as people have them, read as a stream of questions with their passages."""

from pipeline.ingest.columns import ReadOptions
from pipeline.ingest.files import DataFile, open_text
from pipeline.ingest.formats.json_text import read_json
from pipeline.ingest.questions import read_questions
from pipeline.ingest.read_log import BadRecord, Place, ReadLog
from pipeline.ingest.records import Kind, Passage, Question, RawRecord, list_of, pairs_of, text_of
from pipeline.ingest.sources import Source, find_file, find_source

__all__ = [
    "BadRecord",
    "DataFile",
    "Kind",
    "Passage",
    "Place",
    "Question",
    "RawRecord",
    "ReadLog",
    "ReadOptions",
    "Source",
    "find_file",
    "find_source",
    "list_of",
    "open_text",
    "pairs_of",
    "read_json",
    "read_questions",
    "text_of",
]
