"""The matrices that a MATPOWER case file defines. Each statement is either applied or refused."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from boltzgrid.errors import InputError
from boltzgrid.importers.inputs import read_text
from boltzgrid.importers.matlab_values import CONTINUED, Matrix, Unsupported, Variables, evaluate, subscripts

NEEDED = ("bus", "gen", "branch", "gencost", "dcline")


def _numbered(names: str, first: int = 1) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split(), first)}


# MATPOWER's names for columns, in the order in which its idx_ functions return them.
COLUMNS = {
    "idx_bus": _numbered("PQ PV REF NONE")
    | _numbered("BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN")
    | _numbered("LAM_P LAM_Q MU_VMAX MU_VMIN", 14),
    "idx_gen": _numbered("GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN")
    | _numbered("MU_PMAX MU_PMIN MU_QMAX MU_QMIN", 22)
    | _numbered("PC1 PC2 QC1MIN QC1MAX QC2MIN QC2MAX RAMP_AGC RAMP_10 RAMP_30 RAMP_Q APF", 11),
    "idx_brch": _numbered("F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS")
    | _numbered("PF QF PT QT MU_SF MU_ST", 14)
    | _numbered("ANGMIN ANGMAX", 12)
    | _numbered("MU_ANGMIN MU_ANGMAX", 20),
    "idx_cost": _numbered("PW_LINEAR POLYNOMIAL") | _numbered("MODEL STARTUP SHUTDOWN NCOST COST"),
}

# A quote right after a value transposes it. Any other starts a string.
_MARKS = r"""[%#][^\n]*|\.\.\.[^\n]*\n?|(?<![\w)\]}.'])'(?:[^'\n]|'')*'|"[^"\n]*"|[\[\](){}]"""
_INSIDE_BRACKETS = re.compile(rf"""(?=[%#.'"\[\](){{}}])(?:{_MARKS})""")
_OUTSIDE_BRACKETS = re.compile(_MARKS + r"|[;,\n]")
_ASSIGNMENT = re.compile(r"([A-Za-z]\w*(?:\.\w+)*)\s*([({].*?[)}])?\s*=(?!=)(.*)", re.DOTALL)
_CALL = re.compile(r"\[([\w\s,~]*)\]\s*=\s*(\w+)(?:\(\))?")
_BLOCKS = ("if", "for", "parfor", "while", "switch", "try")


def read_matrices(path: Path) -> tuple[dict[str, Matrix], list[str]]:
    """The case's numeric fields by name, and the names of all its fields."""
    script = _Script()
    line = 1
    try:
        with np.errstate(all="ignore"):  # An Inf or NaN is refused later, if it is in a column that is used.
            for line, statement in _statements(path):  # noqa: B007
                if not script.apply(statement):
                    break
            else:
                if script.blocks:
                    raise Unsupported("the file ends inside an 'if' that has no 'end'")
    except (Unsupported, RecursionError) as error:
        raise InputError(
            f"{path}, line {line + getattr(error, 'lines_in', 0)}: cannot apply this statement: {error}. "
            "A case's code is never run. Correct the line, or write the case as plain matrices with "
            "MATPOWER: savecase('plain.m', loadcase('yours.m'))."
        ) from None
    matrices = {
        name.removeprefix(script.prefix): value
        for name, value in script.variables.items()
        if name.startswith(script.prefix)
    }
    return matrices, list(script.fields)


class _Script:
    """The variables, as the statements so far have left them."""

    def __init__(self) -> None:
        self.variables = Variables()
        self.fields: dict[str, None] = {}
        self.prefix = "mpc."
        self.started = False
        self.blocks: list[str] = []  # For each open block: "active", "waiting" for a true branch, or "done".

    def apply(self, statement: str) -> bool:
        """Take in one statement, and tell whether the case goes on."""
        self.variables.begin_statement()
        word = re.split(r"\W", statement, maxsplit=1)[0]
        rest = statement[len(word) :]
        first, self.started = not self.started, True
        skipping = any(block != "active" for block in self.blocks)
        if word == "function":
            if output := first and re.match(r"\s*\[?\s*(\w+)\s*\]?\s*=", rest):
                self.prefix = output[1] + "."
            elif first and "," in rest.partition("=")[0]:  # Version 1 returns its matrices one by one.
                self.prefix = ""
            return first
        if statement in ("end", "endif", "endfunction"):
            del self.blocks[-1:]  # With no block open, it ends the function.
        elif word in _BLOCKS and skipping:
            self.blocks.append("done")
        elif word == "if":
            self.blocks.append(self._branch(rest))
        elif self.blocks and (word == "elseif" or statement == "else"):
            self.blocks[-1] = self._branch(rest or "1") if self.blocks[-1] == "waiting" else "done"
        elif word == "else":
            raise Unsupported("'else' must stand alone, inside an 'if'")
        elif not skipping:
            if statement == "return":
                return False
            self._run(statement)
        return True

    def _branch(self, condition: str) -> str:
        value = evaluate(condition, self.variables)
        return "active" if value.size and value.all() else "waiting"

    def _run(self, statement: str) -> None:
        if statement == "define_constants":
            for columns in COLUMNS.values():
                self._define(list(columns), columns)
        elif (call := _CALL.fullmatch(statement)) and call[2] in COLUMNS:
            self._define(call[1].replace(",", " ").split(), COLUMNS[call[2]])
        elif assignment := _ASSIGNMENT.fullmatch(statement):
            self._assign(*assignment.groups())
        elif not (re.fullmatch(r"clc|clear( all)?|close all", statement) and not self.variables):
            raise Unsupported(f"{statement[:40]!r} is not an assignment")

    def _define(self, names: list[str], columns: dict[str, int]) -> None:
        for name, number in zip(names, columns.values(), strict=False):
            self.variables.assign(name, np.array([[float(number)]]))

    def _assign(self, name: str, subscript: str | None, text: str) -> None:
        is_field = name.startswith(self.prefix)
        field = name.removeprefix(self.prefix).partition(".")[0]
        if name + "." == self.prefix:
            if self.fields or subscript or not re.fullmatch(r"\s*(struct(\(\))?|\[\])", text):
                raise Unsupported(f"{name} as a whole is computed by other code")
            return
        if is_field:
            self.fields[field] = None
        try:
            value = evaluate(text, self.variables)
            self.variables.assign(name, self._changed(name, subscript, value) if subscript else value)
        except Unsupported:
            is_text = text.lstrip()[:1] in ("'", '"', "{")
            if (is_field and field in NEEDED) or not (is_text or (is_field and self.prefix)):
                raise
            self.variables.assign(name, None)  # Not needed. A statement that does use it will be refused.

    def _changed(self, name: str, subscript: str, value: Matrix) -> Matrix:
        if name not in self.variables:
            raise Unsupported(f"{name} has no value yet")
        matrix = self.variables[name].astype(float)
        rows, columns = subscripts(subscript, matrix, self.variables)
        if value.shape == (0, 0) and re.search(r",\s*:\s*\)$", subscript):
            return np.delete(matrix, rows, axis=0)
        shape = (len(rows), len(columns))
        if value.size != 1:
            if [n for n in value.shape if n != 1] != [n for n in shape if n != 1]:
                raise Unsupported("its two sides differ in size")
            value = value.reshape(shape)
        matrix[np.ix_(rows, columns)] = value
        return matrix


def _statements(path: Path) -> Iterator[tuple[int, str]]:
    """Each statement without its comments, with the line on which it starts."""
    text = _without_block_comments(read_text(path)) + "\n\n"
    pieces: list[str] = []
    position = start = depth = 0
    line = 1
    while mark := (_INSIDE_BRACKETS if depth else _OUTSIDE_BRACKETS).search(text, position):
        pieces.append(text[position : mark.start()])
        token, position = mark[0], mark.end()
        if token in ";,\n":
            if statement := "".join(pieces).strip():
                yield line, statement
            line += text.count("\n", start, position)
            pieces, start = [], position
        elif token.startswith("..."):
            pieces.append(CONTINUED)
        elif token[0] not in "%#":
            pieces.append(token)
            depth = max(0, depth + (token in "[({") - (token in "])}"))
    if depth:
        raise InputError(f"{path}, line {line}: a bracket is never closed. Check that the file is whole.")


def _without_block_comments(text: str) -> str:
    if "%{" not in text and "#{" not in text:
        return text
    lines, depth = text.split("\n"), 0
    for index, line in enumerate(lines):
        depth += line.strip() in ("%{", "#{")
        if depth:
            lines[index] = ""
            depth -= line.strip() in ("%}", "#}")
    return "\n".join(lines)
