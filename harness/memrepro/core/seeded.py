"""Seeded samples in which a larger one keeps all of a smaller one."""

import random


def draw(seed: int, name: str) -> float:
    """From 0 to 1. It depends on nothing else, so a name's place holds whatever others are drawn."""
    return random.Random(f"{seed} {name}").random()
