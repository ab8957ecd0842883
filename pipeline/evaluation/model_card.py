"""The card of a model from `build-reader`: its data, their licences and its scores."""

import re
from pathlib import Path
from typing import Any

from a3net import __version__
from a3net.config import without_paths
from pipeline.console import printable
from pipeline.data import open_sets
from pipeline.data.dataset import Dataset
from pipeline.evaluation.evaluate import evaluate_model
from pipeline.experiment.runs import RunFolder
from pipeline.storage import Location

_CARD = """\
# A Chinese extractive reader

An A3Net with {parameters:,} parameters, built by a3net-pipeline {version} as run `{run}`.
Open it with `a3net.Reader.load`. Its answers are spans of the text that it is given.

## Data

| Set | Labelled by the annotators of | Licence | Used for |
| --- | --- | --- | --- |
{data}

Credit these sets when you share the model, and check what their share-alike terms ask of you.
Parts of DRCD's and XQuAD's evaluation files were trained on, so scores on those sets mean nothing.
{notes}
## Scores

In percent, from one seed.

| Data | Measure | Score |
| --- | --- | ---: |
{scores}
"""


def score_on_cmrc(folder: Location, file: Path) -> tuple[dict[str, float], dict[str, Any]]:
    """CMRC's official measures, and those that `train` gives."""
    result = evaluate_model(folder, str(folder), file, metric="cmrc")
    return {key: result[key] for key in ("exact", "f1")}, {
        key: result[key] for key in ("strict", "fuzzy", "character_f1", "comparable")
    }


def model_card(run: RunFolder, own: Dataset | None, cmrc: dict[str, float]) -> str:
    result, config = run.read("result") or {}, run.read("config") or {}
    data, notes = [], []
    for each in dict.fromkeys(file.dataset for file in open_sets.OPEN_FILES):
        uses = ", ".join(dict.fromkeys(f.use for f in open_sets.OPEN_FILES if f.dataset == each))
        data.append((f"[{each.name}]({each.homepage})", each.makers, each.licence, uses))
    scores = [
        ("CMRC 2018 dev", "Official exact match", cmrc["exact"]),
        ("CMRC 2018 dev", "Official F1", cmrc["f1"]),
    ]
    if own:
        name = re.sub(r"[^\w .-]", lambda match: f"&#{ord(match[0])};", printable(own.name))
        data.append((f"{name} (`{own.id}`)", "Its own makers", "Its own terms", "fine-tuning"))
        notes.append("The terms of the fine-tuning data apply too: WebQA is for research only.")
        for split in filter(result.get, ("validation", "test")):
            scores.append((f"{name}, {split}", "Strict F1", result[split]["strict"]["f1"]))
            scores.append((f"{name}, {split}", "Character F1", result[split]["character_f1"]))
    settings = without_paths(config["settings"]["model"])
    for unit in "character", "word":
        if encoder := settings.get(f"{unit}_vectors"):
            notes.append(f"The {unit} vectors come from `{encoder}`, under that model's licence.")
    return _CARD.format(
        parameters=result["parameters"],
        version=__version__,
        run=run.id,
        data="\n".join(f"| {' | '.join(row)} |" for row in data),
        notes="".join(f"{note}\n" for note in notes),
        scores="\n".join(f"| {on} | {measure} | {value:.1f} |" for on, measure, value in scores),
    )
