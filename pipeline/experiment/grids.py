"""A grid: named rows of settings, to be compared with the row that is its base.

A grid file lists rows. Its `sweep` section and `--sweep` only produce more of them.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from a3net.config import Section
from a3net.errors import InputError, suggest
from pipeline.experiment import spaces
from pipeline.experiment.settings import Recipe, Settings, flatten
from pipeline.experiment.yaml_files import read_yaml

MOST_RUNS = 2000  # in one command

# The report sets the `adversarial` row against the base, the `control` and the `noise`.
Role = Literal["", "control", "noise", "adversarial"]


class Row(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    label: str = ""
    role: Role = ""
    set: dict[str, Any] = Field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return flatten(self.set)


class Grid(Section):
    name: str
    title: str = ""
    base: str
    rows: Sequence[Row]
    stress: Sequence[str] | None = None  # the rows that `reproduce` stresses; None is all
    # What its figure plots the scores against.
    axes: Sequence[str] = ()
    sweeps_epsilon: bool = False


class _Sweep(Section):
    targets: Sequence[str]
    epsilons: Sequence[float]


class _File(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    title: str = ""
    base: str
    rows: Sequence[Row]
    sweep: _Sweep | None = None
    axes: Sequence[str] = ()
    stress: Sequence[str] | None = None


def read_grid(path: Path, targets: Sequence[str] = (), epsilons: Sequence[float] = ()) -> Grid:
    """`targets` and `epsilons` replace those of the file's sweep."""
    try:
        file = _File.model_validate({"name": path.stem, **read_yaml(path)})
    except ValidationError as error:
        problem = error.errors()[0]
        *within, key = map(str, problem["loc"])
        cause = f"{problem['msg']}."
        if problem["type"] == "extra_forbidden":
            parts: dict[str, type[Section]] = {"rows": Row, "sweep": _Sweep}
            keys = (parts[within[0]] if within else _File).model_fields
            cause = f"There is no such key. {suggest(key, keys)}"
        raise InputError(f"{path}, at {'.'.join([*within, key])}: {cause}") from None
    rows = list(file.rows)
    if file.sweep:
        rows += [
            epsilon_row(target, epsilon, {})
            for target in dict.fromkeys(targets or file.sweep.targets)
            for epsilon in sorted(set(epsilons or file.sweep.epsilons))
        ]
    names = [row.name for row in rows]
    for name in (*names, file.base, *(file.stress or ())):
        if names.count(name) > 1:
            raise InputError(f"{path}: two rows are named '{name}'. Rename one.")
        if name not in names:
            raise InputError(f"{path}: no row is named '{name}'. {suggest(name, names)}")
    for row in rows:
        if missing := [key for key in file.axes if key not in row.set]:
            raise InputError(f"{path}: the row '{row.name}' does not set the axis {missing[0]}.")
    own = file.model_dump(include={"name", "title", "base", "stress", "axes"})
    return Grid(**own, rows=rows, sweeps_epsilon=bool(file.sweep))


def epsilon_row(target: str, epsilon: float, method: Settings) -> Row:
    settings = method | {f"adversarial.epsilon.{target}": epsilon}
    return Row(name=f"{target}@{epsilon:g}", label=f"{target}, ε = {epsilon:g}", set=settings)


def sweep_grid(axes: Mapping[str, Sequence[Any]], recipe: Recipe) -> Grid:
    """A row for each combination. The base is the row that equals the recipe, or else the first."""
    check_size(math.prod(map(len, axes.values())), seeds=1)
    rows = []
    for values in spaces.combinations(axes):
        # Every row states its whole adversarial section. A sweep's is the recipe's.
        settings = recipe.changed(values).settings()
        adversarial = {k: v for k, v in settings.items() if k.startswith("adversarial.")}
        rows.append(Row(name=spaces.spell(values), set=adversarial | values))
    base = rows[0]
    with suppress(InputError):  # --set may be possible only with the swept values
        unswept = recipe.resolve()
        base = next((row for row in rows if recipe.resolve(row.settings) == unswept), base)
    title = f"The effect of {' and '.join(axes)}"
    return Grid(
        name="-".join(["sweep", *axes]), title=title, base=base.name, rows=rows, axes=list(axes)
    )


def check_size(rows: int, seeds: int) -> None:
    if seeds < 1:
        raise InputError("--seeds must be at least 1.")
    if rows * seeds > MOST_RUNS:
        raise InputError(
            f"{rows:,} rows with {seeds:,} seeds are {rows * seeds:,} runs, and one command takes "
            f"at most {MOST_RUNS:,}. Use fewer --seeds or values, or --search."
        )
