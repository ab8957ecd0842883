"""`download`: fetch WebQA."""

from typing import Annotated

import typer

from jobs.options import DEFAULT_WORKSPACE, Json, Workspace
from jobs.output import print_json, show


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
