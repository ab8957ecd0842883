import json

import pytest

from pipeline.storage import Location


@pytest.fixture
def workspace(tmp_path):
    return Location(tmp_path / "workspace")


@pytest.fixture
def write_repack(tmp_path):
    """Write {question: [(passage, answer), ...]} in the repack layout. An int invents that many."""

    def write(name, questions, encoding="utf-8", newline="\n"):
        if isinstance(questions, int):
            questions = {
                f"第{n}座桥有多长？": [(f"桥长{n}0米。", f"{n}0米")] for n in range(questions)
            }
        records = {
            f"Q{number}": {
                "question": question,
                "evidences": {
                    f"Q{number}#{n}": {"evidence": passage, "answer": [answer]}
                    for n, (passage, answer) in enumerate(passages)
                },
            }
            for number, (question, passages) in enumerate(questions.items())
        }
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(records, ensure_ascii=False, indent=1)
        path.write_text(text, encoding, newline=newline)
        return path

    return write


@pytest.fixture
def files_of():
    return lambda dataset: {p.name: p.read_bytes() for p in dataset.location.local.iterdir()}
