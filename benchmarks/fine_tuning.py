"""What fine-tuning a general reader on little data gains and loses, with nothing to replay.

    python -m benchmarks.fine_tuning MODEL DATA [--kinds webqa sample template] [--rows 60 300]

DATA holds webqa-mini/, formats/ and open/. The general skill is the exact match on an even part of
CMRC 2018 trial or, with --final, of dev. The own score is Strict on 300 more of that kind.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from a3net.inference.reading import read
from a3net.models.base import Model
from a3net.scoring import Lexicon, score
from a3net.scoring.metrics import METRICS
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from pipeline.console import messages
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.synthetic.sample import write_sample
from pipeline.evaluation.given_answers import given_answers
from pipeline.experiment.model_folders import open_model
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.ingest import read_questions
from pipeline.storage import Location
from pipeline.training.trainer import Trainer

Row = tuple[str, str, tuple[str, ...]]  # a question, its passage and the gold answers

_SCORED = 300


def rows_of(file: Path) -> list[Row]:
    return [
        (question.text, passage.text, passage.answers)
        for question in read_questions(file)
        for passage in question.passages
        if passage.kind == "positive"
    ]


def templates() -> Iterator[Row]:
    """Short and alike. The answers leave out the unit, which CMRC's keep."""
    draw = random.Random(0)
    for number in range(1000):
        name = f"{draw.choice('云岭青松海川')}{number}型{draw.choice(['烤箱', '电视', '冰箱'])}"
        months, watts = draw.randint(6, 60), draw.randint(100, 2000)
        asked, answer = draw.choice([("保修期是多久", months), ("功率是多少", watts)])
        yield f"{name}的{asked}？", f"{name}的功率为{watts}瓦，保修{months}个月。", (str(answer),)


def own_rows(kind: str, data: Path, scratch: Path) -> list[Row]:
    if kind == "template":
        return list(templates())
    if kind == "webqa":
        return rows_of(data / "webqa-mini/me_validation.ann.json")
    write_sample(scratch / "sample")
    return rows_of(scratch / "sample/me_train.json")


def fine_tune(model: Path, rows: list[Row], settings: list[str], seed: int, folder: Path) -> Model:
    file, workspace = folder / "own.json", Location(folder)
    file.write_text(json.dumps([{"question": q, "passage": p, "answer": a[0]} for q, p, a in rows]))
    recipe = load_recipe("fine-tune", settings, init=Location(model))
    task = Task(
        workspace, preprocess(workspace, file), recipe.resolve(), seed, "tuned", recipe.init_hash
    )
    for name, content in recipe.init_files.items():
        (task.run.initial_model / name).write_bytes(content)
    Trainer(task, torch.device("cpu")).fit()
    return open_model(task.run.model)


def measure(model: Model, general: list[Row], own: list[Row]) -> str:
    def answers(rows: list[Row]) -> tuple[list[list[str]], float]:
        readings = read(model, [Pair(segment(q), segment(p)) for q, p, _ in rows])
        kept = np.mean([bool(given_answers(model, reading, abstain=True)) for reading in readings])
        return [given_answers(model, reading) for reading in readings], 100 * float(kept)

    (on_general, kept), (on_own, _) = answers(general), answers(own)
    cmrc = METRICS["cmrc_exact"]
    exact = cmrc.of(cmrc.scores([golds for *_, golds in general], on_general, Lexicon.builtin()))
    strict = score([golds for *_, golds in own], on_own, Lexicon.builtin())["strict"]["f1"]
    _, let_through = answers([(own[n - 150][0], p, a) for n, (_, p, a) in enumerate(general[:100])])
    return (
        f"CMRC exact {exact:.1f}, own Strict {strict:.1f}; abstaining keeps {kept:.0f}% of "
        f"CMRC's passages and {let_through:.0f}% of unrelated ones"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kinds", nargs="+", default=["webqa", "sample", "template"])
    parser.add_argument("--rows", nargs="+", type=int, default=[60, 300])
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--final", action="store_true")
    args = parser.parse_args()
    messages.quiet = True
    cmrc = "open/cmrc2018_dev.json.gz" if args.final else "formats/cmrc2018_trial.json"
    general = rows_of(args.data / cmrc)[:: 8 if args.final else 3]
    for kind in args.kinds:
        with tempfile.TemporaryDirectory() as scratch:
            rows = own_rows(kind, args.data, Path(scratch))
            pool, scored = rows[:-_SCORED], rows[-_SCORED:]
            print(f"{kind}, before: {measure(open_model(Location(args.model)), general, scored)}")
            for count in args.rows:
                tuned = fine_tune(args.model, pool[:count], args.settings, args.seed, Path(scratch))
                print(f"{kind}, {count} rows: {measure(tuned, general, scored)}", flush=True)


if __name__ == "__main__":
    main()
