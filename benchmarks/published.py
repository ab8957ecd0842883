"""`evaluate` on a published reader, beside plain `transformers`.

python -m benchmarks.published MODEL FILE...

The files, in SQuAD's layout, count as one set. The plain side has the library's own windows, and
BERT's decoding and SQuAD's measure written out here. The network is most of the work, so that side
reuses the logits of a sequence that `evaluate` has read, and checks one in twenty afresh.
"""

import argparse
import gzip
import json
import re
import string
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from pipeline import Workspace

SEQUENCE, OVERLAP, LONGEST_ANSWER, CHECK_EVERY = 384, 128, 30, 20

Logits = dict[tuple[int, ...], Tensor]  # a sequence's token ids → [2, tokens], start and end


def ours(model: str, articles: list[Any]) -> tuple[dict[str, Any], Logits]:
    seen: Logits = {}

    def record(module: Any, arguments: Any, inputs: Any, output: Any) -> None:
        if hasattr(output, "start_logits"):
            both = torch.stack([output.start_logits, output.end_logits], 1)
            for ids, mask, logits in zip(
                inputs["input_ids"], inputs["attention_mask"].bool(), both, strict=True
            ):
                seen[tuple(ids[mask].tolist())] = logits[:, mask]

    hook = torch.nn.modules.module.register_module_forward_hook(record, with_kwargs=True)
    with hook, tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "questions.json")
        file.write_text(json.dumps({"data": articles}))
        return Workspace(folder).evaluate(model, file, device="cpu"), seen


@torch.no_grad()
def plain(model: str, articles: list[Any], seen: Logits) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(model)
    counts, largest_gap = Counter[str](), 0.0

    def logits_of(windows: Any, number: int) -> Tensor:
        nonlocal largest_gap
        known = seen.get(tuple(windows["input_ids"][number]))
        counts["reused" if known is not None else "new"] += 1
        if known is not None and counts["reused"] % CHECK_EVERY:
            return known
        names = tokenizer.model_input_names
        output = network(**{name: torch.tensor([windows[name][number]]) for name in names})
        fresh = torch.cat([output.start_logits, output.end_logits])
        if known is not None:
            largest_gap = max(largest_gap, float((fresh - known).abs().max()))
        return fresh

    def answer(question: str, passage: str) -> str:
        windows = tokenizer(
            question.lstrip(),
            passage,
            truncation="only_second",
            max_length=SEQUENCE,
            stride=OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        spans = []
        for number, offsets in enumerate(windows["offset_mapping"]):
            start, end = logits_of(windows, number)
            inside = torch.tensor([text == 1 for text in windows.sequence_ids(number)])
            allowed = (inside[:, None] & inside).triu().tril(LONGEST_ANSWER - 1)
            sums = (start[:, None] + end).masked_fill(~allowed, -torch.inf)
            first, last = divmod(int(sums.argmax()), len(inside))
            spans.append((float(sums.max()), passage[offsets[first][0] : offsets[last][1]]))
        return max(spans)[1]

    scores = [
        _scores(answer(pair["question"], paragraph["context"]), pair["answers"])
        for article in articles
        for paragraph in article["paragraphs"]
        for pair in paragraph["qas"]
    ]
    exact, f1 = (100 * sum(column) / len(scores) for column in zip(*scores, strict=True))
    return {"pairs": len(scores), "exact": exact, "f1": f1, **counts, "largest_gap": largest_gap}


def _scores(answer: str, golds: list[Any]) -> tuple[bool, float]:
    given, wanted = _words(answer), [_words(gold["text"]) for gold in golds]
    shared = [(Counter(given) & Counter(words)).total() for words in wanted]
    f1 = (n and 2 * n / (len(given) + len(w)) for n, w in zip(shared, wanted, strict=True))
    return given in wanted, max(f1)


def _words(text: str) -> list[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def _articles(file: Path) -> list[Any]:
    data = file.read_bytes()
    return list(json.loads(gzip.decompress(data) if file.suffix == ".gz" else data)["data"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("files", type=Path, nargs="+")
    given = parser.parse_args()
    articles = [article for file in given.files for article in _articles(file)]
    result, seen = ours(given.model, articles)
    del result["errors"]
    print(json.dumps({"evaluate": result}, indent=2), flush=True)
    print(json.dumps({"transformers": plain(given.model, articles, seen)}, indent=2))
