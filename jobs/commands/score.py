"""`score`: anyone's predictions, by WebQA's, SQuAD's or CMRC's official measures."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jobs.options import Columns, Encoding, Json, Lexicon, Split, read_options
from jobs.output import caveats, print_json, show, show_table

Vote = Annotated[
    bool, typer.Option("--vote", help="Score each question, by the vote of its passages.")
]
Combined = Annotated[
    bool, typer.Option("--combined", help="Score each question, by the answer `predict` combined.")
]
Metric = Annotated[
    str | None,
    typer.Option(
        "--metric", metavar="NAME", help="squad, cmrc, fuzzy or strict. Default: by the language."
    ),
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
    from pipeline.evaluation.score import choose_mode, score_file

    result = score_file(
        gold,
        predictions,
        lexicon=lexicon,
        mode=choose_mode(vote, combined),
        split=split,
        metric=metric,
        options=read_options(columns, encoding),
    )
    show_scores(result, as_json, metric)


def show_scores(result: dict[str, Any], as_json: bool, asked: str | None) -> None:
    """WebQA's measures are for Chinese text, unless others were asked for."""
    from a3net.scoring.metrics import METRICS
    from pipeline.console import warn

    # Unasked, CMRC's are only added to them.
    name = result.get("metric", "fuzzy")
    leading = METRICS["fuzzy" if name == "cmrc" and not asked else name]
    if as_json:
        print_json(result)
    else:
        for scores in filter(None, (result, result.get("worst_case"))):
            if scores is not result:
                show("On each question's worst variant:")
            unit = "Pairs" if result["mode"] == "pair" and scores is result else "Questions"
            if leading.rates:
                _show_webqa(scores, unit)
            if "metric" in scores:
                _show_official(scores, unit)
    for note in caveats(synthetic=False, comparable=leading.is_comparable(result)):
        (warn if as_json else show)(note)


def _show_official(result: dict[str, Any], unit: str) -> None:
    from a3net.scoring.metrics import METRICS

    metric = METRICS[result["metric"]]
    keys = [each.path[1] for each in metric.family]
    row = [metric.title, *(f"{result[key]:.2f}" for key in keys), f"{result['strict']['total']:,}"]
    show_table(["", *map(str.capitalize, keys), unit], [row])


def _show_webqa(result: dict[str, Any], unit: str) -> None:
    rows = [
        [
            name.capitalize(),
            *(f"{result[name][rate]:.2f}" for rate in ("precision", "recall", "f1")),
            *(f"{result[name][count]:,}" for count in ("correct", "produced", "total")),
        ]
        for name in ("strict", "fuzzy")
    ]
    show_table(["", "Precision", "Recall", "F1", "Correct", "Produced", unit], rows)
    show(f"Character F1: {result['character_f1']:.2f}")
