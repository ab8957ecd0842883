"""`train` and `build-reader`: one model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jobs import options
from jobs.output import caveats, print_json, show, show_table


@options.trains
def train(
    context: typer.Context,
    preset: options.Preset = None,
    settings: options.Set = None,
    seed: options.Seed = 0,
    init: options.Init = None,
    export: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Write the best model here.")
    ] = None,
    force: options.Force = False,
    data: options.Data = None,
    as_json: options.Json = False,
    **training: Any,
) -> None:
    """Train one model, or resume it from where the same command stopped."""
    work, keywords = options.workspace_and_keywords(context)
    result = work.train(**keywords).result
    print_json(result) if as_json else _show(result)


@options.trains
def build_reader(
    context: typer.Context,
    export: Annotated[str, typer.Option(metavar="FOLDER", help="Write the model here.")],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[SOURCE]", help="Your own labelled data, to fine-tune on."),
    ] = None,
    open: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Holds the open sets. Default: download.")
    ] = None,
    settings: options.Set = None,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    lexicon: options.Lexicon = None,
    force: options.Force = False,
    as_json: options.Json = False,
    **training: Any,
) -> None:
    """Train a general Chinese reader on open data (17 MB), and then on SOURCE if it is given."""
    work, keywords = options.workspace_and_keywords(context)
    result = work.build_reader(**keywords).result
    print_json(result) if as_json else _show(result)


def _show(result: dict[str, Any]) -> None:
    from a3net.scoring.metrics import METRICS

    outcome = f"epoch {result['best_epoch']} of {result['epochs']} is kept"
    if result["best_epoch"] == 0:
        outcome = "no epoch scored as well as the starting model, which is kept"
    show(f"Run {result['run']}: {outcome}.")
    scores = {"validation, before fine-tuning": result.get("validation_before")}
    for split in ("validation", "test"):
        scores[split] = result[split]
        scores[f"{split}, passages with an answer"] = result.get("answerable", {}).get(split)
    metrics = METRICS[result["metric"]].family
    rows = [
        [label, *(f"{x:.2f}" for x in (*(m.of(own) for m in metrics), own["character_f1"]))]
        for label, own in scores.items()
        if own
    ]
    show_table(["", *(metric.label for metric in metrics), "Character F1"], rows)
    comparable = metrics[0].is_comparable(result["validation"])
    for note in caveats(result["synthetic"], comparable):
        show(note)
    if cmrc := result.get("cmrc_dev"):
        show(f"CMRC 2018 dev, official measures: exact {cmrc['exact']:.1f}, F1 {cmrc['f1']:.1f}.")
    show(f"The model is in {result['model']}")
