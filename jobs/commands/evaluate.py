"""`evaluate`: a model's scores on a labelled file, and where it goes wrong."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jobs import options
from jobs.commands.predict import DocumentPaths
from jobs.commands.score import Combined, Metric, Vote, choose_mode, show_scores
from jobs.output import show_table
from jobs.plugin_option import Plugins
from jobs.read_options import Columns, Encoding, read_options

_KINDS = {
    "boundary": "Wrong boundary",
    "other_span": "Another span",
    "no_answer": "No answer given",
    "false_answer": "Answered, but has none",
}


def evaluate(
    model: options.Model,
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="Labelled data in any layout: a file, folder or zip."),
    ],
    metric: Metric = None,
    lexicon: options.Lexicon = None,
    vote: Vote = False,
    combined: Combined = False,
    documents: DocumentPaths = None,
    abstain: options.Abstain = False,
    split: options.Split = None,
    columns: Columns = None,
    encoding: Encoding = None,
    device: options.Device = "auto",
    plugins: Plugins = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Score a model on a file, with its errors by question word, answer length and kind."""
    from pipeline.evaluation.evaluate import evaluate_model
    from pipeline.storage import Location

    result = evaluate_model(
        Location(workspace),
        model,
        file,
        metric=metric,
        lexicon=lexicon,
        mode=choose_mode(vote, combined),
        documents=documents or (),
        abstain=abstain,
        split=split,
        options=read_options(columns, encoding),
        device=device,
    )
    show_scores(result, as_json)
    if not as_json:
        _show_errors(result["errors"])


def _show_errors(errors: dict[str, Any]) -> None:
    for key, title in ("by_question_word", "Question word"), ("by_answer_length", "Answer length"):
        rows = [
            [name, f"{group['total']:,}", f"{group['strict']:.1f}", f"{group['fuzzy']:.1f}"]
            for name, group in errors[key].items()
        ]
        show_table([title, "Count", "Strict", "Fuzzy"], rows)
    kinds = []
    for kind, count in errors["by_kind"].items():
        for first in errors["examples"][kind][:1]:
            example = f"{first['question']} {first['gold'][0]} → {(*first['answers'], '-')[0]}"
            share = count / sum(errors["by_kind"].values())
            kinds.append([_KINDS[kind], example, f"{count:,}", f"{share:.0%}"])
    if kinds:
        show_table(["Error", "For example (gold → given)", "Count", "Share"], kinds, labels=2)
