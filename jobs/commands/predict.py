"""`predict`: a model's answers for a data file."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from jobs import options
from jobs.commands.answer import Index
from jobs.options import Columns, Encoding, Plugins, read_options
from jobs.output import print_json, show

DocumentPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--document",
        metavar="PATH",
        help="Answer from this file or folder, so FILE needs no passages. Repeat it for several.",
    ),
]
AsAnswer = Annotated[
    bool,
    typer.Option(
        "--as-answer", help="Give exactly what `answer` does, which ranks a long passage's parts."
    ),
]


def predict(
    model: options.Model,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Any data file; labels are optional.")
    ],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The predictions; - is standard output.")
    ],
    form: Annotated[
        Literal["jsonl", "squad"],
        typer.Option("--format", help="JSON lines, or the one {id: text} that leaderboards take."),
    ] = "jsonl",
    documents: DocumentPaths = None,
    index: Index = None,
    as_answer: AsAnswer = False,
    abstain: options.Abstain = False,
    split: options.Split = None,
    columns: Columns = None,
    encoding: Encoding = None,
    force: options.Force = False,
    device: options.Device = "auto",
    plugins: Plugins = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Answer every question of a file, from its own passages or from documents."""
    from pipeline.console import say
    from pipeline.evaluation.predict import predict_file
    from pipeline.storage import Location

    result = predict_file(
        Location(workspace),
        model,
        file,
        out,
        squad=form == "squad",
        documents=documents or (),
        index=index,
        as_answer=as_answer,
        abstain=abstain,
        split=split,
        options=read_options(columns, encoding),
        plugins=plugins or (),
        force=force,
        device=device,
    )
    unit = "questions" if documents else "passages"
    summary = f"Answered {result['answered']:,} of {result['passages']:,} {unit}: {result['out']}"
    if result.pop("is_stdout"):
        say(json.dumps(result, ensure_ascii=False) if as_json else summary)
    elif as_json:
        print_json(result)
    else:
        show(summary)
