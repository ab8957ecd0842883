"""Data files as people have them, read as a stream of questions with their passages."""

from pipeline.ingest.data_files import DataFile
from pipeline.ingest.questions import read_questions
from pipeline.ingest.read_log import ReadLog
from pipeline.ingest.read_options import ReadOptions
from pipeline.ingest.records import Kind, Passage, Question
from pipeline.ingest.source import Source, find_file, find_source
from pipeline.ingest.text_files import open_text

__all__ = [
    "DataFile",
    "Kind",
    "Passage",
    "Question",
    "ReadLog",
    "ReadOptions",
    "Source",
    "find_file",
    "find_source",
    "open_text",
    "read_questions",
]
