"""Data files as people have them, read as a stream of questions with their passages."""

from pipeline.readers.files import DataFile
from pipeline.readers.log import ReadLog
from pipeline.readers.questions import read_questions
from pipeline.readers.records import Kind, Passage, Question
from pipeline.readers.source import Source, find_source
from pipeline.readers.text import open_text

__all__ = [
    "DataFile",
    "Kind",
    "Passage",
    "Question",
    "ReadLog",
    "Source",
    "find_source",
    "open_text",
    "read_questions",
]
