"""`stress`: a model's scores under perturbed input."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jobs import options
from jobs.output import caveats, print_json, show, show_table
from jobs.plugin_option import Plugins
from jobs.read_options import Columns, Encoding, read_options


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
    from pipeline.evaluation.stress import StressTest
    from pipeline.evaluation.stress_examples import EPSILONS, examples_of_file
    from pipeline.experiment.model_folders import find_model, open_model
    from pipeline.experiment.presets import parse_epsilons
    from pipeline.storage import Location
    from pipeline.tuning.stress_tasks import stress_on_cluster

    values, reading = parse_epsilons(epsilons) or EPSILONS, read_options(columns, encoding)
    loaded = open_model(find_model(Location(workspace), model), "cpu" if address else device)
    examples, word_lists = examples_of_file(file, split, lexicon, reading)
    if address:
        result = stress_on_cluster(loaded, examples, word_lists, device, address, values, seed)
    else:
        result = StressTest(examples, word_lists, seed).measure(loaded, values)
    if as_json:
        print_json(result)
        return
    rows = [
        [c["kind"], f"{c['epsilon']:g}" if c["epsilon"] is not None else "", *_figures(c)]
        for c in result["conditions"]
    ]
    show_table(["Condition", "ε", "Strict F1", "Fuzzy F1"], rows)
    for note in [f"{result['pairs']:,} positive pairs.", *caveats(False, result["comparable"])]:
        show(note)


def _figures(condition: dict[str, Any]) -> list[str]:
    return [f"{condition[kind]:.2f}" for kind in ("strict", "fuzzy")]
