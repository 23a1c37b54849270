"""The value of a MATLAB expression: arithmetic on matrices, and nothing that could act on the machine."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]  # Always two-dimensional, of floats or of booleans.
#: Values in one matrix, and in all the variables together with what one statement computes.
MAX_ELEMENTS, MAX_ELEMENTS_IN_ALL = 20_000_000, 60_000_000
CONTINUED = "\v"  # Stands for "..." and its line break: a space that still counts as a line.

_TOKEN = re.compile(
    r"\s*((?:\d+(?:\.(?![*/^])\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[A-Za-z][\w.]*(?<!\.)|\.[*/^]|[<>=~]=|&&|\|\||\S)"
)
_CONSTANTS = {"pi": math.pi, "Inf": math.inf, "inf": math.inf, "NaN": math.nan, "nan": math.nan}
_CONSTANTS |= {"true": True, "false": False}
_FUNCTIONS: dict[str, Callable[[Matrix], Matrix]] = {
    **{name: getattr(np, name) for name in ("sqrt", "abs", "exp", "sin", "cos", "tan", "isinf", "isnan")},
    **{name: getattr(np, "arc" + name[1:]) for name in ("asin", "acos", "atan")},
    "find": lambda mask: (np.flatnonzero(mask.T) + 1.0).reshape((1, -1) if len(mask) == 1 else (-1, 1)),
}
_RANGE, _UNARY, _POWER = 4, 7, 8
_OPERATORS: dict[str, tuple[int, Callable[..., Any]]] = {
    **dict.fromkeys(("|", "||"), (1, np.logical_or)),
    **dict.fromkeys(("&", "&&"), (2, np.logical_and)),
    "==": (3, np.equal),
    "~=": (3, np.not_equal),
    "<": (3, np.less),
    "<=": (3, np.less_equal),
    ">": (3, np.greater),
    ">=": (3, np.greater_equal),
    "+": (5, np.add),
    "-": (5, np.subtract),
    **dict.fromkeys(("*", ".*"), (6, np.multiply)),
    **dict.fromkeys(("/", "./"), (6, np.divide)),
    **dict.fromkeys(("^", ".^"), (_POWER, np.power)),
}


class Unsupported(Exception):
    """What could not be worked out, and how many lines into the statement it stands."""

    def __init__(self, reason: str, lines_in: int = 0) -> None:
        super().__init__(reason)
        self.lines_in = lines_in


class Variables(dict[str, Matrix]):
    """A script's variables. They count their values, since a short file can compute any number of them."""

    def __init__(self) -> None:
        self._held = self._computed = 0

    def begin_statement(self) -> None:
        self._computed = 0

    def count(self, value: Matrix) -> Matrix:
        """Note a result within the present statement."""
        self._computed += value.size
        if self._held + self._computed > MAX_ELEMENTS_IN_ALL:
            raise Unsupported(f"the matrices would have more than {MAX_ELEMENTS_IN_ALL:,} values in all")
        return value

    def assign(self, name: str, value: Matrix | None) -> None:
        """None removes the variable."""
        self._held -= self.pop(name, np.empty(0)).size
        if value is not None:
            self[name] = value
            self._held += value.size


def evaluate(text: str, variables: Variables) -> Matrix:
    parser = _Parser(text, variables)
    value = parser.expression()
    parser.expect("")
    return value


def subscripts(text: str, matrix: Matrix, variables: Variables) -> list[NDArray[np.intp]]:
    """The rows and the columns, counted from 0, that a text such as "(:, [3 4])" picks from `matrix`."""
    parser = _Parser(text, variables)
    picked = parser.subscripts(matrix)
    parser.expect("")
    return picked


class _Parser:
    """Precedence climbing, which computes as it reads."""

    def __init__(self, text: str, variables: Variables) -> None:
        self.text, self.variables, self.position = text, variables, 0
        self.ends: list[int] = []  # What "end" means in each open subscript.

    def peek(self) -> str:
        match = _TOKEN.match(self.text, self.position)
        return match[1] if match else ""

    def take(self) -> str:
        match = _TOKEN.match(self.text, self.position)
        self.position = match.end() if match else self.position
        return match[1] if match else ""

    def expect(self, token: str) -> None:
        if (found := self.take()) != token:
            raise Unsupported(f"{found!r} is not understood here" if found else f"{token!r} is missing")

    def expression(self, above: int = 0) -> Matrix:
        count = self.variables.count
        value = count(self.operand(max(above, _UNARY)))
        while True:
            symbol = self.peek()
            if symbol == ":" and above < _RANGE:
                value = count(self.range_from(value))
            elif symbol in _OPERATORS and _OPERATORS[symbol][0] > above:
                self.take()
                value = count(_apply(symbol, value, self.expression(_OPERATORS[symbol][0])))
            else:
                return value

    def range_from(self, start: Matrix) -> Matrix:
        bounds = [start]
        while self.peek() == ":":
            self.take()
            bounds.append(self.expression(_RANGE))
        if len(bounds) > 3 or any(
            bound.size != 1 or not float(bound.item()).is_integer() for bound in bounds
        ):
            raise Unsupported("a range must be of whole numbers")
        first, last = float(bounds[0].item()), float(bounds[-1].item())
        step = float(bounds[1].item()) if len(bounds) == 3 else 1.0
        _check_size(abs((last - first) / step) if step else math.inf)
        return np.arange(first, last + step / abs(step) / 2, step)[None]

    def operand(self, sign_binds_above: int) -> Matrix:
        token = self.take()
        if token in ("-", "+", "~"):
            value = self.expression(sign_binds_above)
            return np.logical_not(value) if token == "~" else value * (-1.0 if token == "-" else 1.0)
        if token == "(":
            value = self.expression()
            self.expect(")")
            return value
        if token == "[":
            return self.literal()
        if re.match(r"\.?\d", token):
            return np.array([[float(token)]])
        if token == "end" and self.ends:
            return np.array([[float(self.ends[-1])]])
        if token in self.variables:
            value = self.variables[token]
            return value[np.ix_(*self.subscripts(value))] if self.peek() == "(" else value
        if token in _CONSTANTS:
            return np.array([[_CONSTANTS[token]]])
        if token in _FUNCTIONS and self.peek() == "(":
            return _FUNCTIONS[token](self.operand(_UNARY).astype(float))
        raise Unsupported(f"{token!r} is not a number or a known name" if token else "a value is missing")

    def subscripts(self, matrix: Matrix) -> list[NDArray[np.intp]]:
        picked = []
        for opener, length in zip("(,", matrix.shape, strict=True):
            self.expect(opener)
            if self.peek() == ":":
                self.take()
                picked.append(np.arange(length))
                continue
            self.ends.append(length)
            chosen = self.expression().ravel(order="F")
            self.ends.pop()
            numbers = np.flatnonzero(chosen) + 1 if chosen.dtype == bool else chosen
            if not ((numbers >= 1) & (numbers <= length) & (numbers == np.floor(numbers))).all():
                raise Unsupported("a subscript lies outside the matrix")
            picked.append(numbers.astype(np.intp) - 1)
        self.expect(")")
        _check_size(len(picked[0]) * len(picked[1]))
        return picked

    def literal(self) -> Matrix:
        start, depth = self.position, 1
        for bracket in re.compile(r"[\[\]]").finditer(self.text, start):
            depth += 1 if bracket[0] == "[" else -1
            if depth == 0:
                self.position = bracket.end()
                return _literal(self.text[start : bracket.start()], self.variables)
        raise Unsupported("']' is missing")


def _literal(body: str, variables: Variables) -> Matrix:
    if re.search(r"\d", body):
        with suppress(ValueError):  # Nearly all of a case is plain numbers.
            return np.loadtxt(body.replace(",", " ").replace(";", "\n").split("\n"), comments=None, ndmin=2)
    blocks: list[Matrix] = []
    lines_in = size = 0
    for line in _split(body, "\n"):
        for text in _split(line, ";"):
            try:
                block = _block(text, variables)
                if block.size and blocks and block.shape[1] != blocks[0].shape[1]:
                    raise Unsupported(
                        f"this row has {block.shape[1]} values, and the first has {blocks[0].shape[1]}"
                    )
            except Unsupported as error:
                raise Unsupported(str(error), lines_in) from None
            if block.size:
                blocks.append(block)
                _check_size(size := size + block.size)
        lines_in += 1 + line.count(CONTINUED) + line.count("\n")
    return np.concatenate(blocks) if blocks else np.empty((0, 0))


def _block(text: str, variables: Variables) -> Matrix:
    """The rows that one row of a literal expands to."""
    try:
        numbers = list(map(float, text.replace(",", " ").split()))
    except ValueError:
        # In brackets "1 - 2" is one value and "1 -2" is two.
        text = re.sub(r" ?([-+](?= )|\.?[*/^]) ?", r"\1", " ".join(text.split()))
        parts = [evaluate(cell, variables) for cell in _split(text, ", ") if cell]
        parts = [part for part in parts if part.size]
        if len({len(part) for part in parts}) > 1:
            raise Unsupported("the parts of this row differ in height") from None
        _check_size(sum(part.size for part in parts))
        return np.hstack(parts) if parts else np.empty((0, 0))
    return np.array([numbers])


def _split(text: str, separators: str) -> Iterator[str]:
    """Split at the separators that stand outside brackets."""
    if len(separators) == 1 and "(" not in text and "[" not in text:
        yield from text.split(separators)
        return
    start = depth = 0
    for mark in re.finditer(rf"[()\[\]{separators}]", text):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if depth == 0 and mark[0] in separators:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


def _apply(symbol: str, left: Matrix, right: Matrix) -> Matrix:
    scalars = (left.size == 1, right.size == 1)
    elementwise = {"*": any(scalars), "/": scalars[1], "^": all(scalars)}
    if not elementwise.get(symbol, any(scalars) or left.shape == right.shape):
        raise Unsupported(f"{symbol!r} is only applied element by element")
    return np.asarray(_OPERATORS[symbol][1](left.astype(float), right.astype(float)))


def _check_size(elements: float) -> None:
    if elements > MAX_ELEMENTS:
        raise Unsupported(f"a matrix would have more than {MAX_ELEMENTS:,} values")
