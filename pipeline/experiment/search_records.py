"""A search's record, `searches/<id>/search.json`: what was tried, and how each trial ended."""

from dataclasses import asdict
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from a3net.errors import InputError
from pipeline.experiment.identity import by_content
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import Recipe
from pipeline.experiment.spaces import Range, Space
from pipeline.storage import Location

FORMAT = 1


class SearchTrial(BaseModel):
    run: str
    settings: dict[str, Any]  # the searched ones
    state: Literal["started", "finished", "stopped", "failed"] = "started"
    scores: list[float] = []  # after each epoch, the best validation score so far
    error: str | None = None


class Search(BaseModel):
    format: int = FORMAT
    id: str
    data_id: str
    preset: str
    overrides: dict[str, Any]
    space: dict[str, Any]
    trials: list[SearchTrial] = []

    @classmethod
    def new(cls, recipe: Recipe, space: Space, data_id: str) -> Self:
        """The number of trials is no part of the id, so that a search can be extended."""
        plain = {key: asdict(v) if isinstance(v, Range) else v for key, v in space.items()}
        id = digest([data_id, *map(_by_content, (recipe.preset, recipe.overrides, plain))])
        return cls(
            id=id, data_id=data_id, preset=recipe.name, overrides=recipe.overrides, space=plain
        )

    def folder(self, workspace: Location) -> Location:
        return workspace / "searches" / self.id

    def resumed(self, workspace: Location) -> Self:
        """This search as far as earlier commands took it."""
        file = self.folder(workspace) / "search.json"
        try:
            return self.model_validate(file.read_json(FORMAT)) if file.exists() else self
        except ValidationError as error:
            raise InputError(f"{file} is damaged. Delete it and run `tune` again.") from error

    def save(self, workspace: Location) -> None:
        (self.folder(workspace) / "search.json").write_json(self.model_dump(mode="json"))

    @property
    def best(self) -> SearchTrial | None:
        finished = [trial for trial in self.trials if trial.state == "finished"]
        return max(finished, key=lambda trial: trial.scores[-1], default=None)


def _by_content(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: [by_content(key, each) for each in v] if isinstance(v, list) else by_content(key, v)
        for key, v in settings.items()
    }
