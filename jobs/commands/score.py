"""`score`: anyone's predictions, by WebQA's, SQuAD's or CMRC's official measures."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from a3net.errors import InputError
from jobs.options import Json, Lexicon, Split
from jobs.output import caveats, print_json, show, show_table
from jobs.read_options import Columns, Encoding, read_options

Vote = Annotated[
    bool, typer.Option("--vote", help="Score each question, by the vote of its passages.")
]
Combined = Annotated[
    bool, typer.Option("--combined", help="Score each question, by the answer `predict` combined.")
]
Metric = Annotated[
    Literal["squad", "cmrc"] | None,
    typer.Option("--metric", case_sensitive=False, help="That data set's exact match and F1."),
]


def score(
    gold: Annotated[
        Path,
        typer.Argument(metavar="GOLD", help="Labelled data in any layout: a file, folder or zip."),
    ],
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS",
            help='A JSON line for each pair, {"id": ..., "answers": [...]}; or one {id: text}.',
        ),
    ],
    lexicon: Lexicon = None,
    vote: Vote = False,
    combined: Combined = False,
    metric: Metric = None,
    split: Split = None,
    columns: Columns = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score predictions as the official scorer of WebQA, SQuAD or CMRC 2018 does."""
    from pipeline.evaluation.score import score_file

    result = score_file(
        gold,
        predictions,
        lexicon=lexicon,
        mode=choose_mode(vote, combined),
        split=split,
        metric=metric,
        options=read_options(columns, encoding),
    )
    show_scores(result, as_json)


def choose_mode(vote: bool, combined: bool) -> Literal["pair", "vote", "combined"]:
    if vote and combined:
        raise InputError("--vote and --combined are two ways to answer a question. Choose one.")
    return "vote" if vote else "combined" if combined else "pair"


def show_scores(result: dict[str, Any], as_json: bool) -> None:
    from pipeline.console import warn

    if as_json:
        print_json(result)
    elif "metric" in result:
        name = {"squad": "SQuAD", "cmrc": "CMRC 2018"}[result["metric"]]
        row = [
            name,
            f"{result['exact']:.2f}",
            f"{result['f1']:.2f}",
            f"{result['strict']['total']:,}",
        ]
        show_table(["", "Exact", "F1", _unit(result)], [row])
    else:
        _show_webqa(result)
    if (worst := result.get("worst_case")) and not as_json:
        found = f"Strict F1 {worst['strict']['f1']:.2f}, Fuzzy F1 {worst['fuzzy']['f1']:.2f}"
        if "metric" in worst:
            found = f"exact {worst['exact']:.2f}, F1 {worst['f1']:.2f}"
        show(f"On the worst variant of each of {worst['strict']['total']:,} questions: {found}.")
    if "metric" not in result:
        for note in caveats(synthetic=False, comparable=result["comparable"]):
            (warn if as_json else show)(note)


def _show_webqa(result: dict[str, Any]) -> None:
    rows = [
        [
            name.capitalize(),
            *(f"{result[name][rate]:.2f}" for rate in ("precision", "recall", "f1")),
            *(f"{result[name][count]:,}" for count in ("correct", "produced", "total")),
        ]
        for name in ("strict", "fuzzy")
    ]
    show_table(["", "Precision", "Recall", "F1", "Correct", "Produced", _unit(result)], rows)
    show(f"Character F1: {result['character_f1']:.2f}")


def _unit(result: dict[str, Any]) -> str:
    return "Pairs" if result["mode"] == "pair" else "Questions"
