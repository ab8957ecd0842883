"""`submit` and `logs`: run another command on a cluster, and follow it."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from a3net.errors import InputError, suggest
from jobs.options import Json
from jobs.output import print_json

if TYPE_CHECKING:
    from pipeline.cluster.submission import Jobs

DASHBOARD = "http://127.0.0.1:8265"
# Options whose value, like any argument, may be a file or folder that must travel with the job.
INPUTS = {
    *("--train", "--validation", "--test", "--open", "--document", "--gold", "--lexicon"),
    *("--preset", "--grid", "--init", "--plugin", "--synonyms"),
}
OUTPUTS = {"--workspace", "--out", "--export", "--index"}
ONLY_HERE = {"submit", "logs", "ui"}

Dashboard = Annotated[
    str,
    typer.Option(
        "--address",
        envvar="RAY_API_SERVER_ADDRESS",
        metavar="URL",
        help="The cluster's dashboard. `ray dashboard cluster.yaml` opens a tunnel to it.",
    ),
]
Follow = Annotated[bool, typer.Option(help="Show the log until the job ends, and exit as it does.")]


def submit(
    context: typer.Context,
    command: Annotated[
        list[str], typer.Argument(help="After two dashes, such as: -- tune --grid main")
    ],
    address: Dashboard = DASHBOARD,
    follow: Follow = True,
    as_json: Json = False,
) -> None:
    """Run a command on a cluster, where it outlives this machine.

    The job gets this machine's code, with your edits, and the local files that the command names.
    """
    arguments, inputs = prepare(context.find_root().command, command)

    from pipeline.cluster.submission import Jobs
    from pipeline.console import say

    jobs = Jobs(address)
    for path in inputs.values():
        say(f"Sending {path}")
    job = jobs.submit(arguments, inputs)
    say(f"Submitted {job}. {_ways_on(jobs, job)}")
    status = _follow(jobs, job, as_json) if follow else None
    if as_json:
        print_json({"job": job, "exit_status": status})
    elif not follow:
        _write(f"{job}\n")
    raise typer.Exit(status or 0)


def logs(
    job: Annotated[
        str | None, typer.Argument(help="As `submit` named it. Default: the latest.")
    ] = None,
    address: Dashboard = DASHBOARD,
    follow: Follow = True,
) -> None:
    """Show a submitted job's log from its start."""
    from pipeline.cluster.submission import Jobs

    jobs = Jobs(address)
    job = jobs.find(job)
    if follow:
        raise typer.Exit(_follow(jobs, job, as_json=False))
    _write(jobs.log(job))


def prepare(program: Any, command: list[str]) -> tuple[list[str], dict[str, Path]]:
    """The job's arguments and the inputs to send. Mistakes surface here, before any upload."""
    name, *words = command
    allowed = [each for each in program.commands if each not in ONLY_HERE]
    if name not in allowed:
        raise InputError(f"'{name}' is not a command to submit. {suggest(name, allowed)}")
    target = program.commands[name]
    target.make_context(f"a3net-pipeline {name}", list(words))

    arguments = [name]
    inputs: dict[str, Path] = {}
    outputs = {}
    if any("--workspace" in parameter.opts for parameter in target.params):
        outputs["--workspace"] = os.environ.get("A3NET_WORKSPACE", "")
    for option, value in _options_and_values(target, words):
        if value and (option is None or option in INPUTS) and _is_local_input(option, value):
            source = Path(os.path.abspath(os.path.expanduser(value)))
            value = f"inputs/{len(inputs) + 1}/{source.name}"
            inputs[value] = source
        elif value is not None and option in OUTPUTS:
            outputs[option] = value
        arguments += [word for word in (option, value) if word is not None]
    for option, place in outputs.items():
        if not place.startswith(("s3://", "/")):
            raise InputError(
                f"A job's own folder is deleted when it ends, so {name} needs {option} "
                "s3://bucket/prefix, or an absolute path on the cluster."
            )
    return arguments, inputs


def _options_and_values(target: Any, words: list[str]) -> Iterator[tuple[str | None, str | None]]:
    """(option, value), (flag, None) or (None, argument)."""
    with_value = {
        option
        for parameter in target.params
        if parameter.param_type_name == "option" and not parameter.is_flag
        for option in parameter.opts
    }
    rest = iter(words)
    for word in rest:
        option, equals, value = word.partition("=")
        if option in with_value:
            yield option, value if equals else next(rest)
        else:
            yield (word, None) if word.startswith("-") else (None, word)


def _is_local_input(option: str | None, value: str) -> bool:
    # A folder that happens to be called "main" or "quick" is not the grid or preset of that name.
    found = os.path.isfile if option in ("--preset", "--grid") else os.path.exists
    return found(os.path.expanduser(value))


def _follow(jobs: "Jobs", job: str, as_json: bool) -> int:
    from pipeline.console import say

    try:
        return jobs.follow(job, partial(_write, to_stderr=as_json))
    except KeyboardInterrupt:
        say(f"\nThe job goes on. {_ways_on(jobs, job)}")
        return 130


def _write(text: str, to_stderr: bool = False) -> None:
    from pipeline.console import printable, say, write_stdout

    if to_stderr:
        say(text.removesuffix("\n"))
    else:
        write_stdout(printable(text, keep="\n\t"))


def _ways_on(jobs: "Jobs", job: str) -> str:
    address = "" if jobs.address == DASHBOARD else f" --address {jobs.address}"
    return (
        f"Follow it with `a3net-pipeline logs {job}{address}`; "
        f"stop it with `ray job stop {job} --address {jobs.address}`."
    )
