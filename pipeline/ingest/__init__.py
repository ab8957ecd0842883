"""Data files as people have them, read as a stream of questions with their passages."""

from pipeline.ingest.data_files import DataFile
from pipeline.ingest.json_records import read_json
from pipeline.ingest.questions import read_questions
from pipeline.ingest.read_log import BadRecord, Place, ReadLog
from pipeline.ingest.read_options import ReadOptions
from pipeline.ingest.records import Kind, Passage, Question
from pipeline.ingest.source import Source, find_file, find_source
from pipeline.ingest.text_files import open_text
from pipeline.ingest.values import RawRecord, list_of, pairs_of, text_of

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
