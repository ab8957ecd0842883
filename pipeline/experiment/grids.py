"""A grid: named rows of settings, to be compared with the row that is its base."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError

from a3net.config import Section
from a3net.errors import InputError, suggest
from pipeline.experiment.settings import Settings, flatten
from pipeline.experiment.yaml_files import read_yaml


class Row(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    label: str = ""
    set: dict[str, Any] = Field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return flatten(self.set)


class Sweep(Section):
    """A row for each target at each ε."""

    targets: Sequence[str]
    epsilons: Sequence[float]

    def rows(self) -> list[Row]:
        return [
            Row(
                name=f"{target}@{epsilon:g}",
                label=f"{target}, ε = {epsilon:g}",
                set={f"adversarial.epsilon.{target}": epsilon},
            )
            for target in dict.fromkeys(self.targets)
            for epsilon in sorted(set(self.epsilons))
        ]


class Grid(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    title: str = ""
    base: str
    rows: Sequence[Row]
    sweep: Sweep | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_yaml(path)
        try:
            grid = cls.model_validate({"name": path.stem, **content})
        except ValidationError as error:
            problem = error.errors()[0]
            *within, key = map(str, problem["loc"])
            cause = f"{problem['msg']}."
            if problem["type"] == "extra_forbidden":
                parts: dict[str, type[Section]] = {"rows": Row, "sweep": Sweep}
                keys = (parts[within[0]] if within else cls).model_fields
                cause = f"There is no such key. {suggest(key, keys)}"
            raise InputError(f"{path}, at {'.'.join([*within, key])}: {cause}") from None
        names = [row.name for row in grid.all_rows()]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{path}: two rows are named '{name}'. Rename one.")
        if grid.base not in names:
            raise InputError(f"{path}: no row is named '{grid.base}'. {suggest(grid.base, names)}")
        return grid

    def all_rows(self) -> list[Row]:
        return [*self.rows, *(self.sweep.rows() if self.sweep else ())]

    def sweeping(self, targets: Sequence[str], epsilons: Sequence[float]) -> Self:
        """This grid with other targets or values in its sweep, where any are given."""
        if self.sweep is None:
            return self
        sweep = Sweep(
            targets=targets or self.sweep.targets, epsilons=epsilons or self.sweep.epsilons
        )
        return self.model_copy(update={"sweep": sweep})
