"""What random scripts are made of."""

import random

ROWS = ["a", b"a\0", "aa", "ab", b"a\xff", "b", "ba", "bb", "c", b"\xff"]
QUALIFIERS = ["", "p", "x", "xy", "xz", "y"]
VALUES = ["", "1", "12", "2", "Ab", "abc", b"\xff"]
TIMES = [0, 10, 20, 30, 40, 50, 60, 70]


class Step:
    """A call in a script. Options that are None are left out, and read as None."""

    def __init__(self, name, *arguments, **options):
        self.name, self.arguments = name, arguments
        self.options = {key: value for key, value in options.items() if value is not None}

    def __getitem__(self, option):
        return self.options.get(option)

    def __repr__(self):
        options = [f"{key}={value!r}" for key, value in self.options.items()]
        return f"{self.name}({', '.join([*map(repr, self.arguments), *options])})"


class Chance:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def chance(self, probability):
        return self.random.random() < probability

    def maybe(self, probability, make):
        return make() if self.chance(probability) else None

    def one(self, *choices):
        return self.random.choice(choices)

    def some(self, choices, least, most):
        count = self.random.randint(least, min(most, len(choices)))
        return sorted(self.random.sample(choices, count), key=choices.index)
