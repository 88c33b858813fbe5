"""Seeded choices that can be simplified one at a time.

A choice is named by its place in the tree of generator calls, so changing one leaves its siblings as they were.
Every generator lists its simplest option first; shrinking forces choices to that option.
"""
import functools
import random


class Choices:
    def __init__(self, seed: str, simplified: frozenset = frozenset()):
        self._seed, self._simplified = seed, simplified
        self._path, self._next = (), 0
        self.made = []  # the names of the choices that did not take the first option

    def _name(self) -> tuple:
        self._next += 1
        return *self._path, self._next

    def index(self, weights, salt: int = 0) -> int:
        name = self._name()
        if name in self._simplified:
            return next(n for n, weight in enumerate(weights) if weight)
        [index] = random.Random(f"{self._seed}{name}{salt}").choices(range(len(weights)), weights)
        if index:
            self.made.append(name)
        return index

    def pick(self, options, salt: int = 0):
        return options[self.index([1] * len(options), salt)]

    def weighted(self, *pairs):
        """Picks from (weight, option) pairs."""
        return pairs[self.index([weight for weight, _ in pairs])][1]

    def chance(self, probability: float) -> bool:
        return bool(self.index([1 - probability, probability]))


def subtree(method):
    """Gives the choices inside a method of a Choices subclass names of their own."""
    @functools.wraps(method)
    def scoped(self, *arguments, **options):
        inner = self._name()
        outer = self._path, self._next
        self._path, self._next = inner, 0
        try:
            return method(self, *arguments, **options)
        finally:
            self._path, self._next = outer
    return scoped
