"""`download` and `preprocess`: data files to shards."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jobs.options import (
    DEFAULT_WORKSPACE,
    Address,
    Columns,
    Encoding,
    Json,
    Lexicon,
    Workspace,
    workspace_and_keywords,
)
from jobs.output import caveats, print_json, show, show_table

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset


def preprocess(
    context: typer.Context,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOURCE]",
            help="A folder, a zip, or one file to split. Default: WebQA, downloaded if need be.",
        ),
    ] = None,
    train: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The training split. Repeat it to join several files."),
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The validation split. Default: a tenth of training."),
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="The test split.")] = None,
    columns: Columns = None,
    encoding: Encoding = None,
    lexicon: Lexicon = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="For --data later. Default: SOURCE's name."),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Use the built-in synthetic sample.")
    ] = False,
    seed: Annotated[
        int, typer.Option(min=0, help="Chooses the held-out questions, or the sample.")
    ] = 0,
    workspace: Workspace = DEFAULT_WORKSPACE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Turn data files into a data set that `train` can use."""
    from pipeline.console import warn
    from pipeline.data.statistics import summarise, too_small

    work, keywords = workspace_and_keywords(context)
    dataset = work.preprocess(**keywords)
    print_json(summarise(dataset)) if as_json else _show(dataset)
    if message := too_small(dataset):
        warn(message)


def _show(dataset: "Dataset") -> None:
    """Print a data set's statistics, in the manner of the paper's Table 3."""
    from pipeline.data.statistics import COUNTS, summarise

    summary = summarise(dataset)
    splits = summary["splits"].values()
    rows = [[label, *(f"{split[key]:,}" for split in splits)] for key, label in COUNTS.items()]
    for reason in sorted({reason for split in splits for reason in split["skipped"]}):
        counts = (f"{split['skipped'].get(reason, 0):,}" for split in splits)
        rows.append([f"Skipped: {reason.replace('_', ' ')}", *counts])
    for key, label in ("mended", "Corrected answer offsets"), ("not_spans", "Yes or no answers"):
        if any(split[key] for split in splits):
            rows.append([label, *(f"{split[key]:,}" for split in splits)])
    for unit in ("words", "characters"):
        scores = (split["best_strict"][unit] for split in splits)
        cells = ("-" if score is None else f"{score:.1f}" for score in scores)
        rows.append([f"Best Strict by whole {unit}", *cells])

    show(f"Data set '{dataset.name}' ({dataset.id}), in {dataset.location}")
    show_table(["", *summary["splits"]], rows)
    sizes = summary["vocabulary"]
    show(
        f"The training split has {sizes['words']:,} distinct words and "
        f"{sizes['characters']:,} distinct characters."
    )
    if summary["word_vectors"]:
        show(f"The release's vectors of {summary['word_vectors']:,} words are included.")
    for note in caveats(summary["synthetic"], summary["official_lexicon"]):
        show(note)


def download(
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="The zip. Default: under $A3NET_MIRROR, or Baidu's."
        ),
    ] = None,
    md5: Annotated[
        str | None,
        typer.Option(
            "--md5",
            metavar="HEX",
            help="Its checksum. Default: $A3NET_WEBQA_MD5, or the release's.",
        ),
    ] = None,
    workspace: Workspace = DEFAULT_WORKSPACE,
    as_json: Json = False,
) -> None:
    """Fetch WebQA (267 MB), which Baidu releases for research only."""
    from pipeline.data.download import download as download_webqa
    from pipeline.data.download import webqa_zip
    from pipeline.storage import Location

    remote = webqa_zip(url, md5)
    place = download_webqa(Location(workspace), remote.url, remote.checksum)
    if as_json:
        print_json({"location": str(place), "url": remote.url, "md5": remote.checksum})
    else:
        show(f"The data is in {place}. Next, run `a3net-pipeline preprocess` with no SOURCE.")
