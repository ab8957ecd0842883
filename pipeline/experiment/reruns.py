"""`--rerun`: a replacement trains in `reruns/<id>`, and the old result stays until it is complete.

The lock of `runs/<id>` guards both folders.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.console import say
from pipeline.experiment.runs import RunFolder, code_fingerprint, digest
from pipeline.experiment.task import Task
from pipeline.storage import Location

# `rerun.json` marks a folder as a wanted replacement, and says which command wants it.
_MARK = "rerun"


def outstanding(tasks: Sequence[Task], rerun: bool) -> list[Task]:
    """The tasks that have work left, each with the folder that it is to train in."""
    folder = tasks[0].workspace / "reruns"
    if rerun:
        request = digest([sorted(task.id for task in tasks), code_fingerprint()])
        if any(_request_of(task) == request for task in tasks):
            say("Resuming the rerun that was stopped.")
        else:
            _mark(tasks, request)
    elif not folder.children():
        return [task for task in tasks if not task.run.done]
    elif kept := sum(redirected(task, True) != redirected(task, False) for task in tasks):
        say(
            f"A stopped --rerun left {kept} of these runs with their old results. Add --rerun to "
            f"resume it, or delete {folder} to drop it."
        )
    redirects = (redirected(task, rerun) for task in tasks)
    return [task for task in redirects if task.is_rerun or not task.run.done]


def redirected(task: Task, rerun: bool) -> Task:
    """Without `rerun`, an unfinished replacement is trained only where there is no old result."""
    replacement = replace(task, is_rerun=True)
    wanted = _request_of(task) and (rerun or replacement.run.done or not task.run.done)
    return replacement if wanted else task


def replace_old_result(task: Task) -> None:
    """Move a complete replacement over. If this is killed, the next command does it again."""
    if task.is_rerun:
        old = RunFolder.at(task.workspace, task.id)
        (old.folder / "result.json").remove()  # first, so that no mixture passes for finished
        old.folder.remove()
        _copy(task.run.folder, old.folder)
        _discard(task.run)


def abandon(workspace: Location, ids: Iterable[str]) -> None:
    """Drop the replacements that failed, so that the next --rerun starts afresh."""
    for id in ids:
        if not (replacement := RunFolder(workspace / "reruns" / id)).done:
            _discard(replacement)


def _mark(tasks: Sequence[Task], request: str) -> None:
    # The request is named last, or a command killed here would later resume with only some runs.
    replacements = [replace(task, is_rerun=True).run for task in tasks]
    for task, replacement in zip(tasks, replacements, strict=True):
        with task.run.folder.lock(wait=False):
            _discard(replacement)
            replacement.write(_MARK, {"request": "unnamed"})
    for replacement in replacements:
        replacement.write(_MARK, {"request": request})


def _request_of(task: Task) -> str | None:
    mark = replace(task, is_rerun=True).run.read(_MARK)
    return mark["request"] if mark else None


def _discard(replacement: RunFolder) -> None:
    (replacement.folder / f"{_MARK}.json").remove()  # first: without it, the rest is ignored
    replacement.folder.remove()


def _copy(source: Location, target: Location) -> None:
    for child in sorted(source.children(), key=lambda child: child.name == "result.json"):
        if not child.is_file():
            _copy(child, target / child.name)
        elif child.name != f"{_MARK}.json":
            (target / child.name).write_bytes(child.read_bytes())
