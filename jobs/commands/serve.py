"""`serve`: answers over HTTP, and a page to ask on."""

from functools import partial
from typing import Annotated

import typer

from jobs import options
from jobs.commands.answer import DocumentPaths, Index, MorePaths, Synonyms, TopK
from jobs.options import Encoding, Plugins


def serve(
    model: options.Model,
    paths: DocumentPaths,
    more_paths: MorePaths = None,
    index: Index = None,
    synonyms: Synonyms = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets others ask.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host",
            metavar="NAME",
            help="A host name by which a proxy reaches the server. Repeat it for several.",
        ),
    ] = None,
    top_k: TopK = 1,
    abstain: options.Abstain = False,
    encoding: Encoding = None,
    plugins: Plugins = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
) -> None:
    """Answer from files and folders on a web page, and at POST /answer."""
    from pipeline.answering import load_documents, open_reader
    from pipeline.web import server

    reader = open_reader(model, workspace)
    files = [*(paths or []), *(more_paths or [])]
    load = partial(load_documents, files, encoding, index, synonyms)
    server.serve(reader, load, host, port, top_k, abstain, allowed_hosts or ())
