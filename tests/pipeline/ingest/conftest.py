"""One small, model-written data set, saved in each layout."""

import csv
import io
import json

import pytest

from pipeline.ingest import DataFile, ReadLog, ReadOptions, read_questions

# Each question with its passages and their answers; "" marks a negative.
DATA = [
    (
        "联合国成立于哪一年？",
        [("联合国于1945年成立，总部在纽约。", "1945"), ("纽约有许多桥。", "")],
    ),
    ("谁写了《边城》？", [('他说："沈从文写了《边城》, 很好看"。', "沈从文")]),
    ("水的化学式是什么？", [("水的化学式是 H2O；\n冰也是。", "H2O"), ("盐溶于水。", "")]),
]


def _lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _document(value):
    return json.dumps(value, ensure_ascii=False, indent=1) + "\n"


def _pairs(data):
    for n, (question, passages) in enumerate(data):
        for m, (passage, answer) in enumerate(passages):
            yield f"q{n}#{m:02}", question, passage, answer


def _original(data):
    return _lines(
        {
            "q_key": f"q{n}",
            "question_tokens": list(question),
            "evidences": [
                {
                    "e_key": f"q{n}#{m:02}",
                    "evidence_tokens": list(passage),
                    "golden_answers": [list(answer) or ["no_answer"]],
                    "type": "positive" if answer else "other_negative",
                }
                for m, (passage, answer) in enumerate(passages)
            ],
        }
        for n, (question, passages) in enumerate(data)
    )


def _repack(data):
    return _document(
        {
            f"q{n}": {
                "question": question,
                "evidences": {
                    f"q{n}#{m:02}": {"answer": [answer or "no_answer"], "evidence": passage}
                    for m, (passage, answer) in enumerate(passages)
                },
            }
            for n, (question, passages) in enumerate(data)
        }
    )


def _passage_list(data):
    return _document(
        [
            {"id": f"q{n}", "question": q, "passages": [{"passage": p, "answer": a} for p, a in ps]}
            for n, (q, ps) in enumerate(data)
        ]
    )


def _squad(data):
    paragraphs = [
        {
            "context": p,
            "qas": [
                {
                    "id": name,
                    "question": q,
                    "answers": [{"text": a, "answer_start": p.find(a)}] if a else [],
                    "is_impossible": not a,
                }
            ],
        }
        for name, q, p, a in _pairs(data)
    ]
    return _document({"version": "v2.0", "data": [{"title": "t", "paragraphs": paragraphs}]})


def _flat(data):
    return [
        {
            "id": name,
            "question": q,
            "context": p,
            "answers": {"text": [a] if a else [], "answer_start": [p.find(a)] if a else []},
        }
        for name, q, p, a in _pairs(data)
    ]


def _table(data, separator):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([("id", "question", "passage", "answer"), *_pairs(data)])
    return text.getvalue()


WRITERS = {
    "original.jsonl": _original,
    "repack.json": _repack,
    "passage_list.json": _passage_list,
    "squad.json": _squad,
    "flat.json": lambda data: _document(_flat(data)),
    "flat.jsonl": lambda data: _lines(_flat(data)),
    "table.jsonl": lambda data: _lines(
        dict(zip(("id", "question", "passage", "answer"), pair, strict=True))
        for pair in _pairs(data)
    ),
    "table.csv": lambda data: _table(data, ","),
    "table.tsv": lambda data: _table(data, "\t"),
}


@pytest.fixture(scope="session", params=WRITERS)
def write(request):
    """Gives the text of a data set in one layout; a test that takes it runs for every layout."""
    return lambda data=DATA: WRITERS[request.param](data)


@pytest.fixture(scope="session")
def pairs(read):
    """Reads as `read` does, and gives (question, passage, answers) for each pair."""

    def pairs(content, **options):
        questions, _ = read(content, **options)
        return [(q.text, p.text, p.answers) for q in questions for p in q.passages]

    return pairs


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads bytes, text or a JSON value through a file whose name tells nothing."""
    path = tmp_path_factory.mktemp("readers") / "我的 data [1] %s"

    def read(content, **options):
        if isinstance(content, dict | list):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        log = ReadLog()
        return list(read_questions(DataFile(path, options=ReadOptions.parse(**options)), log)), log

    return read
