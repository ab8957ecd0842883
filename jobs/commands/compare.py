"""`compare`: the difference between two models' answers, with its interval."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jobs import options
from jobs.options import Columns, Encoding, read_options
from jobs.output import caveats, print_json, show, show_table

_SIDE = "A run's id, a row of the study (ROW or GRID/ROW), or a predictions file."


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, typer.Argument(metavar="B", help="The same. Differences are B less A.")],
    test: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A split, an evaluated file, or a stress condition, such as typo."
        ),
    ] = None,
    gold: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Labelled data. Default: the workspace's data set."),
    ] = None,
    split: options.Split = None,
    examples: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many fixed and broken pairs to show.")
    ] = 5,
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose rows are meant. Default: the latest.")
    ] = None,
    data: options.Data = None,
    lexicon: options.Lexicon = None,
    columns: Columns = None,
    encoding: Encoding = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Compare two runs, rows or predictions files: an interval, and what changed."""
    from pipeline.console import warn
    from pipeline.evaluation import compare as stage
    from pipeline.storage import Location

    result = stage.compare(
        Location(workspace),
        a,
        b,
        test=test,
        gold=gold,
        split=split,
        lexicon=lexicon,
        options=read_options(columns, encoding),
        data=data,
        study=study,
        examples=examples,
    )
    print_json(result) if as_json else _show(result)
    for note in caveats(result["synthetic"], result["comparable"] or "fuzzy" not in result):
        (warn if as_json else show)(note)


def _show(result: dict[str, Any]) -> None:
    from a3net.scoring.metrics import METRICS
    from pipeline.console import printable
    from pipeline.evaluation.intervals import bracketed, signed

    metric, rows = METRICS[result["metric"]], []
    for each in metric.family:
        own = result[each.name]
        bounds = "" if own["low"] is None else f" {bracketed(own['low'], own['high'])}"
        scores = f"{own['a']:.2f}", f"{own['b']:.2f}", signed(own["difference"]) + bounds
        rows.append([each.label, *scores, own["conclusion"]])
    show(printable(f"A is {result['a']}, and B is {result['b']}."))
    show(printable(f"Scored on {result['pairs']:,} pairs: {result['gold']}."))
    show_table(["", "A", "B", "B − A", "Verdict on B"], rows)
    if varied := " and ".join(result["seeds_of"]):
        covers = f"and for other seeds of {varied}, from {result['seeds']} seeds"
    else:
        covers = "but not for other seeds: compare two rows for that"
    show(printable(f"The 95% intervals allow for other questions, {covers}."))
    for name, verb in ("fixed", "fixes"), ("broken", "breaks"):
        per_seed = " a seed" if varied else ""
        by = METRICS[result[name]["by"]].label
        show(f"\nBy {by}, B {verb} {result[name]['pairs']:.4g} of the pairs{per_seed}.")
        for example in result[name]["examples"]:
            texts = (" / ".join(example[key]) or "no answer" for key in ("gold", "a", "b"))
            show(printable(f"  {example['question']} ({example['id']})"))
            show(printable("    Gold: {}   A: {}   B: {}".format(*texts)))
