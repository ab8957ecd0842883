"""`evaluate`: the scores of a model, or of a study's runs, on a labelled file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from a3net.errors import InputError
from jobs import options
from jobs.commands.answer import Index
from jobs.commands.predict import AsAnswer, DocumentPaths
from jobs.commands.report import print_summary
from jobs.commands.score import Combined, Metric, Vote, show_scores
from jobs.options import Columns, Encoding, Plugins, read_options
from jobs.output import print_json, show_table

_KINDS = {
    "boundary": "Wrong boundary",
    "other_span": "Another span",
    "no_answer": "No answer given",
    "false_answer": "Answered, but has none",
}


def evaluate(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|STUDY", help="A model folder, a run's id, a hub name or a study."
        ),
    ],
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="Labelled data in any layout: a file, folder or zip."),
    ],
    metric: Metric = None,
    lexicon: options.Lexicon = None,
    vote: Vote = False,
    combined: Combined = False,
    documents: DocumentPaths = None,
    index: Index = None,
    as_answer: AsAnswer = False,
    abstain: Annotated[
        bool | None,
        typer.Option(
            "--abstain/--no-abstain",
            help="Give no doubtful answer. Default: if FILE has unanswerable questions.",
        ),
    ] = None,
    split: options.Split = None,
    columns: Columns = None,
    encoding: Encoding = None,
    device: options.Device = "auto",
    plugins: Plugins = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on a file and analyse its errors, or add the file to a study's report."""
    from pipeline.experiment.model_folders import names_a_study
    from pipeline.storage import Location

    place, reading = Location(workspace), read_options(columns, encoding)
    if names_a_study(place, model):
        from pipeline.tuning.scoring_tasks import evaluate_study

        if any((metric, lexicon, vote, combined, documents, index, as_answer, abstain is not None)):
            raise InputError(
                "A study is scored as it was trained: by its own metric and lexicon, pair by pair. "
                "Leave out --metric, --lexicon, --vote, --combined, --document, --as-answer and "
                "--abstain."
            )
        found = evaluate_study(
            place,
            model,
            file,
            split=split,
            options=reading,
            device=device,
            address=address,
            tracking_uri=tracking_uri,
        )
        test = found.file.tests[0].name
        print_json(found.as_json()) if as_json else print_summary(found.summary, test)
        return

    from pipeline.evaluation.evaluate import evaluate_model
    from pipeline.evaluation.score import choose_mode

    result = evaluate_model(
        place,
        model,
        file,
        metric=metric,
        lexicon=lexicon,
        mode=choose_mode(vote, combined),
        documents=documents or (),
        index=index,
        as_answer=as_answer,
        abstain=abstain,
        split=split,
        options=reading,
        device=device,
    )
    show_scores(result, as_json, metric)
    if not as_json:
        _show_errors(result["errors"], result.get("metric", "fuzzy"))


def _show_errors(errors: dict[str, Any], metric: str) -> None:
    from a3net.scoring.metrics import METRICS

    family = METRICS[metric].family
    for key, title in ("by_question_word", "Question word"), ("by_answer_length", "Answer length"):
        rows = [
            [name, f"{group['total']:,}", *(f"{group[m.name]:.1f}" for m in family)]
            for name, group in errors[key].items()
        ]
        show_table([title, "Count", *(m.label for m in family)], rows)
    kinds = []
    for kind, count in errors["by_kind"].items():
        for first in errors["examples"][kind][:1]:
            example = f"{first['question']} {first['gold'][0]} → {(*first['answers'], '-')[0]}"
            share = count / sum(errors["by_kind"].values())
            kinds.append([_KINDS[kind], example, f"{count:,}", f"{share:.0%}"])
    if kinds:
        show_table(["Error", "For example (gold → given)", "Count", "Share"], kinds, labels=2)
