"""`answer`: one question."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from jobs import options
from jobs.output import print_json, show

if TYPE_CHECKING:
    from a3net import Answer

_CONTEXT = 80  # characters shown on each side of an answer


def answer(
    model: options.Model,
    question: Annotated[str, typer.Option(metavar="TEXT")],
    passages: Annotated[
        list[str], typer.Option("--passage", metavar="TEXT", help="Repeat it for several.")
    ],
    top_k: Annotated[int, typer.Option(min=1, metavar="K", help="How many answers.")] = 1,
    abstain: options.Abstain = False,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Answer one question from one or more passages."""
    from a3net import Reader
    from pipeline.experiment.model_folders import find_model, open_model
    from pipeline.storage import Location

    reader = Reader(open_model(find_model(Location(workspace), model)))
    answers = reader.answer(question, passages, top_k=top_k, abstain=abstain)
    if as_json:
        print_json({"answers": [asdict(each) for each in answers]})
        return
    for each in answers:
        _show(each, passages[each.passage])
    if not answers:
        show("No answer.")


def _show(found: "Answer", passage: str) -> None:
    from rich.text import Text

    start, stop = max(0, found.start - _CONTEXT), found.end + _CONTEXT
    text = _printable(found.text)
    show(Text.assemble((text, "bold"), f"  score {found.score:.2f}, passage {found.passage + 1}"))
    show(
        Text.assemble(
            "  " + "…" * (start > 0) + _printable(passage[start : found.start]),
            (f"【{text}】", "bold reverse"),
            _printable(passage[found.end : stop]) + "…" * (stop < len(passage)),
        )
    )


def _printable(text: str) -> str:
    """Control characters must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
