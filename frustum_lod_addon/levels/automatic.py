"""The levels of an optimized scene: made as they are missed, in this process or while the user works."""

import pickle
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..jobs.progress import Progress, Steps, silent
from . import background, recipes
from .cached import CachedChains
from .reasons import Reason
from .recipes import Made, Order, Recipe
from .tasks import Planner, TaskOrder
from .workers import Workers


class AutomaticLevels:
    def __init__(self) -> None:
        self.chains, self.problem = CachedChains(), ""
        self._next: list[Recipe] = []  # these hold their arrays, and wait for `make_now` or `poll`
        self._background = background.Background("levels.automatic")  # it goes by labels

    @property
    def count_due(self) -> int:
        return len(self._next) + len(self._background.due)

    def make_now(self, planner: Planner, progress: Progress = silent) -> Steps:
        """Make what the planner has found missing, and what `ask_for` has left."""
        left, self._next = self._next, []
        orders = [*self.due(planner), *(Order(partial(_given, each), 1, each.wants_tiles) for each in left)]
        with closing(Workers()) as workers:
            for finished in recipes.make(orders, workers, progress):
                if finished:
                    self.chains.add(finished[1])
                yield
        for task in planner.tasks.values():
            if not (task.chain or self.chains.has_levels(task.key)):
                planner.skipped |= dict.fromkeys((obj.name for obj in task.objects), Reason.NO_SIMPLER)

    def ask_for(self, planner: Planner) -> Steps:
        """Steps that take from the cache what it has, and leave the recipes of the rest for later."""
        asked = {label.key for label in (*self._background.due, *(recipe.label for recipe in self._next))}
        if not (orders := [order for order in self.due(planner) if order.task.key not in asked]):
            return
        with closing(Workers()) as workers:
            for order in orders:
                recipe = order.read(workers)
                is_plain = not (recipe.wants_tiles or recipe.users_levels)
                if is_plain and (levels := workers.ladder(recipe.source).cached_chain()) is not None:
                    self.chains.add(Made(recipe.label, levels))
                else:
                    source = replace(recipe.source, read=partial(replace, recipe.source.read()))
                    self._next.append(replace(recipe, source=source))
                yield

    def put_aside(self) -> None:
        """Move the recipes that wait from memory to the disk, for another process."""
        while self._next:
            recipe = self._next.pop()
            (self._background.folder / recipe.label.key).write_bytes(pickle.dumps(recipe))
            self._background.waiting[recipe.label] = recipe.label.key, recipe.wants_tiles

    def poll(self) -> None:
        """Take what the other process has made, and start it on what waits."""
        self.put_aside()
        for label, made in (results := self._background.poll()).items():
            (self._background.folder / label.key).unlink(missing_ok=True)
            self.chains.add(made or Made(label, []))
        if failed := list(results.values()).count(None):
            self.problem = f"The process that makes levels has failed, so {failed} meshes have none"

    def stop(self) -> None:
        self._next.clear()
        self._background.stop()

    def due(self, planner: Planner) -> list[TaskOrder]:
        return [
            each for each in planner.orders() if not self.chains.has_tried(each.task, planner.drawn_mesh(each.task))
        ]


def _given(recipe: Recipe, _workers: Workers) -> Recipe:
    return recipe


def main() -> None:
    background.serve(_work)


def _work(given: list[Any], folder: Path) -> Iterator[tuple[int, Made]]:
    def read(key: str, _workers: Workers) -> Recipe:
        return pickle.loads((folder / key).read_bytes())

    numbers = {Order(partial(read, key), 1, wants_tiles): number for number, (key, wants_tiles) in enumerate(given)}
    with closing(Workers()) as workers:
        for order, made in filter(None, recipes.make(list(numbers), workers, silent)):
            yield numbers[order], made
