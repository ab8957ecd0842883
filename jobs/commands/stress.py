"""`stress`: a model's scores under perturbed input."""

from pathlib import Path
from typing import Annotated

import typer

from jobs import options
from jobs.options import Columns, Encoding, Plugins, read_options
from jobs.output import caveats, print_json, show, show_table


def stress(
    model: options.Model,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any labelled data file.")],
    epsilons: options.Epsilons = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the changes to the text.")] = 0,
    lexicon: options.Lexicon = None,
    split: options.Split = None,
    columns: Columns = None,
    encoding: Encoding = None,
    plugins: Plugins = None,
    device: options.Device = "auto",
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Score a model under the paper's perturbation, noise, PGD, typos and distractors."""
    from a3net.scoring.metrics import METRICS
    from pipeline.storage import Location
    from pipeline.tuning.scoring_tasks import stress_model

    result = stress_model(
        Location(workspace),
        model,
        file,
        epsilons=epsilons,
        seed=seed,
        split=split,
        lexicon=lexicon,
        options=read_options(columns, encoding),
        device=device,
        address=address,
    )
    if as_json:
        print_json(result)
        return
    metrics = METRICS[result["metric"]].family
    rows = [
        [c["kind"], "" if c["epsilon"] is None else f"{c['epsilon']:g}"]
        + [f"{c[metric.name]:.2f}" for metric in metrics]
        for c in result["conditions"]
    ]
    show_table(["Condition", "ε", *(metric.label for metric in metrics)], rows)
    show(f"{result['pairs']:,} positive pairs.")
    for note in caveats(False, metrics[0].is_comparable(result)):
        show(note)
