"""`download`: fetch WebQA."""

from typing import Annotated

import typer

from jobs.options import DEFAULT_WORKSPACE, Json, Workspace
from jobs.output import print_json, show


def download(
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="A mirror of the zip. Default: Baidu's."),
    ] = None,
    md5: Annotated[
        str | None,
        typer.Option("--md5", metavar="HEX", help="The zip's checksum. Default: the release's."),
    ] = None,
    workspace: Workspace = DEFAULT_WORKSPACE,
    as_json: Json = False,
) -> None:
    """Fetch WebQA (267 MB), which Baidu releases for research only."""
    from pipeline.data import download as stage
    from pipeline.storage import Location

    url, md5 = url or stage.URL, md5 or stage.MD5
    place = stage.download(Location(workspace), url, md5)
    if as_json:
        print_json({"location": str(place), "url": url, "md5": md5})
    else:
        show(f"The data is in {place}. Next, run `a3net-pipeline preprocess` with no SOURCE.")
