"""`score`: WebQA's official scoring of anyone's predictions."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jobs.options import Json, Lexicon, Split
from jobs.output import caveats, print_json, show, show_table


def score(
    gold: Annotated[
        Path,
        typer.Argument(metavar="GOLD", help="Labelled data in any layout: a file, folder or zip."),
    ],
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS", help='A JSON line for each pair: {"id": ..., "answers": [...]}.'
        ),
    ],
    lexicon: Lexicon = None,
    vote: Annotated[
        bool, typer.Option("--vote", help="Score each question, by the vote of its passages.")
    ] = False,
    combined: Annotated[
        bool,
        typer.Option("--combined", help="Score each question, by the answer `predict` combined."),
    ] = False,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Score predictions as WebQA's official scorer does, and by character F1."""
    from a3net.errors import InputError
    from pipeline.console import warn
    from pipeline.evaluation.score import Mode, score_file

    if vote and combined:
        raise InputError("--vote and --combined are two ways to answer a question. Choose one.")
    mode: Mode = "vote" if vote else "combined" if combined else "pair"
    result = score_file(gold, predictions, lexicon=lexicon, mode=mode, split=split)
    if as_json:
        print_json(result)
    else:
        _show(result)
    for note in caveats(synthetic=False, comparable=result["comparable"]):
        (warn if as_json else show)(note)


def _show(result: dict[str, Any]) -> None:
    rows = [
        [
            name.capitalize(),
            *(f"{result[name][rate]:.2f}" for rate in ("precision", "recall", "f1")),
            *(f"{result[name][count]:,}" for count in ("correct", "produced", "total")),
        ]
        for name in ("strict", "fuzzy")
    ]
    total = "Pairs" if result["mode"] == "pair" else "Questions"
    show_table(["", "Precision", "Recall", "F1", "Correct", "Produced", total], rows)
    show(f"Character F1: {result['character_f1']:.2f}")
