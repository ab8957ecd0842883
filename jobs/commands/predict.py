"""`predict`: a model's answers for a data file."""

from pathlib import Path
from typing import Annotated

import typer

from jobs import options
from jobs.output import print_json, show


def predict(
    model: options.Model,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Any data file; labels are optional.")
    ],
    out: Annotated[str, typer.Option(metavar="FILE", help="The predictions, as JSON lines.")],
    abstain: options.Abstain = False,
    split: options.Split = None,
    device: options.Device = "auto",
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Answer every question of a file, passage by passage and from all its passages together."""
    from pipeline.evaluation.predict import predict_file
    from pipeline.evaluation.score import choose_split
    from pipeline.experiment.model_folders import find_model, open_model
    from pipeline.ingest import find_source
    from pipeline.storage import Location

    chosen = choose_split(find_source(file), split, file)
    loaded = open_model(find_model(Location(workspace), model), device)
    result = predict_file(loaded, chosen, Location(out), abstain)
    if as_json:
        print_json(result)
    else:
        show(f"Answered {result['answered']:,} of {result['passages']:,} passages: {result['out']}")
