"""What a data set holds, as `preprocess` reports it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from a3net.config import ModelConfig
from pipeline.data.dataset import Dataset
from pipeline.data.schema import split_of
from pipeline.ingest.read_log import quoted

FEWEST_TO_LEARN_FROM = 1000  # a rule of thumb

# The counts of each split, with their labels in a table. The first six are the paper's Table 3.
COUNTS = {
    "questions": "Questions",
    "question_words": "  their words",
    "passages": "Passages",
    "passage_words": "  their words",
    "positives": "Positive passages",
    "positive_words": "  their words",
    "answer_repeated": "  answer in several places",
    "answer_inside_word": "  answer only inside a word",
    "answer_not_found": "  answer not found",
}


def summarise(dataset: Dataset) -> dict[str, Any]:
    manifest = dataset.manifest
    return {
        "name": dataset.name,
        "id": dataset.id,
        "location": str(dataset.location),
        "synthetic": dataset.synthetic,
        "segmentation": dataset.segmentation,
        "official_lexicon": manifest["official_lexicon"],
        "word_vectors": manifest["word_vectors"],
        "vocabulary": manifest["vocabulary"],
        "splits": {name: _summarise_split(dataset, name) for name in dataset.splits},
        "overlaps": manifest["overlaps"],
        "sources": dataset.sources,
    }


def quality_warnings(dataset: Dataset) -> Iterator[str]:
    """Problems of the data that could harm training or distort its scores."""
    for overlap in dataset.manifest["overlaps"]:
        first, second = overlap["splits"]
        examples = ", ".join(map(quoted, overlap["ids"][:3]))
        yield (
            f"{second} shares {overlap['questions']:,} of its questions with {first}, punctuation "
            f"aside, such as {examples}. They stay where they are; --json lists them all."
        )
    # Other languages get SQuAD's measure, which credits a rightly empty answer.
    scored = ("validation", "test") if dataset.segmentation == "jieba" else ()
    for name, split in dataset.manifest["splits"].items():
        counts = Counter(split["counts"])
        if counts["positives"] == counts["answer_not_found"]:
            yield f"No passage of the {name} split holds a labelled answer. Check its answers."
        elif name in scored and counts["positives"] < counts["passages"]:
            yield (
                f"Only {counts['positives']:,} of the {name} split's {counts['passages']:,} "
                "passages hold an answer. As in WebQA's scorer, answering the others lowers "
                "the scores. `train` also gives the scores without them."
            )


def too_small(dataset: Dataset, models: Iterable[ModelConfig] = ()) -> str | None:
    """A warning if the data is too small to train from scratch, unless no model has to."""
    if {bool(getattr(model, "pretrained", None)) for model in models} == {True}:
        return None
    counts = Counter(dataset.manifest["splits"]["train"]["counts"])
    usable = counts["positives"] - counts["answer_not_found"]
    if dataset.synthetic or not 0 < usable < FEWEST_TO_LEARN_FROM:
        return None
    start = (
        "Use `a3net-pipeline build-reader SOURCE --export DIR`, which learns from open data sets "
        "first and then from yours"
        if dataset.segmentation == "jieba"
        else "Start from a pretrained encoder of its language, as with `--preset bert --set "
        "model.pretrained=google-bert/bert-base-uncased` for English"
    )
    return (
        f"The training split has only {usable:,} passage{'s' * (usable > 1)} with an answer, too "
        f"few to learn from scratch: that takes {FEWEST_TO_LEARN_FROM:,} or more. {start}, or "
        "fine-tune a model with `train --init MODEL`."
    )


def _summarise_split(dataset: Dataset, name: str) -> dict[str, Any]:
    counts = Counter(dataset.manifest["splits"][name]["counts"])
    # The bad records of a file without splits belong to no split: they count under train.
    sources = [source for key, source in dataset.sources.items() if split_of(key) == name]
    skipped = dict(sum((Counter(source["skipped"]) for source in sources), Counter[str]()))
    if name == "train" and counts["answer_not_found"]:  # evaluation skips nothing that it can read
        skipped["answer_not_found"] = counts["answer_not_found"]
    reachable = {
        "words": counts["answer_on_words"],
        "characters": counts["answer_on_words"] + counts["answer_inside_word"],
    }
    return {
        **{key: counts[key] for key in COUNTS},
        "skipped": skipped,
        "mended": sum(source["mended"] for source in sources),
        "not_spans": sum(source.get("not_spans", 0) for source in sources),
        # The percentage of positives that a span of whole words, or of characters, answers exactly.
        "best_strict": {
            unit: 100 * count / counts["positives"] if counts["positives"] else None
            for unit, count in reachable.items()
        },
    }
