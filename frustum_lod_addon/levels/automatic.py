"""The levels of an optimized scene: made as they are missed, in this process or while the user works."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from ..jobs.progress import Progress, Steps, silent
from . import recipes
from .background import Batch
from .cached import CachedChains
from .reasons import Reason
from .recipes import Made, Order, Recipe
from .tasks import Planner, TaskOrder
from .workers import Workers


class AutomaticLevels:
    def __init__(self) -> None:
        self.chains, self.problem = CachedChains(), ""
        self._next: list[Recipe] = []  # these hold their arrays, and wait for `make_now` or `poll`
        self._batches: list[Batch] = []  # the first may be running, and the last is being filled

    @property
    def count_due(self) -> int:
        return len(self._next) + sum(len(batch.waiting) for batch in self._batches)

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
        asked = {label.key for batch in self._batches for label in batch.waiting.values()}
        asked |= {recipe.label.key for recipe in self._next}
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
        if self._next and not (self._batches and self._batches[-1].job is None):
            self._batches.append(Batch())
        while self._next:
            self._batches[-1].add(self._next.pop())

    def poll(self) -> None:
        """Take what the other process has made, and start it on what waits."""
        self.put_aside()
        if not self._batches:
            return
        batch = self._batches[0]
        job = batch.job or batch.start()
        is_done = job.done
        for made in batch.results():
            self.chains.add(made)
        if is_done:
            self._batches.pop(0).close()
        if is_done and batch.waiting:
            self.problem = f"The process that makes levels has failed, so {len(batch.waiting)} meshes have none"
            for label in batch.waiting.values():
                self.chains.add(Made(label, []))

    def stop(self) -> None:
        """End the other process. What it has finished is in the cache."""
        self._next.clear()
        while self._batches:
            self._batches.pop().close()

    def due(self, planner: Planner) -> list[TaskOrder]:
        return [
            each for each in planner.orders() if not self.chains.has_tried(each.task, planner.drawn_mesh(each.task))
        ]


def _given(recipe: Recipe, _workers: Workers) -> Recipe:
    return recipe
