"""Notices that an algorithm draws random numbers, however little they weigh."""

import pickle
import random
import sys

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)


class SharedGenerators:
    """The global generators of Python and numpy, and those in an algorithm's classes and their modules."""

    def __init__(self, algorithm: type[Algorithm]) -> None:
        modules = [sys.modules[cls.__module__] for cls in algorithm.__mro__ if cls.__module__ in sys.modules]
        self._own = [
            value
            for holder in (*algorithm.__mro__, *modules)
            for value in vars(holder).values()
            if isinstance(value, GENERATORS)
            and not isinstance(value, random.SystemRandom)  # It has no state.
        ]

    def states(self) -> object:
        """Something that compares unequal after any draw."""
        return random.getstate(), pickle.dumps([np.random.get_state(legacy=False), self._own])
