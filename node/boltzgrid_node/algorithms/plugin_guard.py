"""Stands between a user's algorithm and its driver, so that a mistake is shown in the user's own terms."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boltzgrid_node.control.algorithm import Algorithm, Inputs
from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.constants import Constants
from boltzgrid_node.control.edges import Edges

_LIBRARIES = ("boltzgrid", "boltzgrid_node", "contextlib", "importlib", "numpy", "scipy")


class AlgorithmError(RuntimeError):
    """A user's code failed. The message says all, so it is shown without our frames."""


class WrongShapeError(AlgorithmError):
    """`step` returned something else than the interface asks for."""


def users_traceback(error: BaseException) -> str:
    """The exception, after those of its frames that the user wrote."""
    walked = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
    ]
    frames = traceback.StackSummary.extract(iter(walked[-10:]))
    # A live node runs a copy of the file, whose folder would mean nothing to the user.
    lines = [
        f'  File "{f.filename.rpartition("/")[2]}", line {f.lineno}, in {f.name}\n    {f.line}\n'
        for f in frames
    ]
    return "".join([*lines, *traceback.format_exception_only(error)]).rstrip()


def guarded(algorithm: type[Algorithm]) -> type[Algorithm]:
    """The same algorithm, raising only `AlgorithmError`."""
    name, fields = algorithm.name, algorithm.message_format().fields
    per_end = "edge end (edges.own gives each end its DG's value)"
    expected = [(f"step returned the field {f.name!r}", (f.size,) if f.size else ()) for f in fields]

    def blaming_user(method: Callable[..., Any], *arguments: object) -> Any:
        try:
            return method(*arguments)
        except (Exception, SystemExit) as error:
            raise AlgorithmError(f"the algorithm {name!r} failed:\n{users_traceback(error)}") from None

    def check(value: Any, shape: tuple[int, ...], what: str, each: str) -> None:
        if not (isinstance(value, np.ndarray) and value.shape == shape and value.dtype.kind in "fiub"):
            found = (
                f"{value.dtype} in the shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)
            )
            raise WrongShapeError(
                f"the algorithm {name!r}: {what} as {found:.80}; "
                f"return an array of numbers with one entry per {each}, here the shape {shape}"
            )

    class Guarded(algorithm):  # type: ignore[misc,valid-type]
        def __init__(self, edges: Edges, constants: Constants) -> None:
            blaming_user(super().__init__, edges, constants)

        def start(self, now: Inputs) -> None:
            blaming_user(super().start, now)

        def saturation(self, now: Inputs, setpoint: Floats) -> Any:
            return blaming_user(super().saturation, now, setpoint)

        def step(self, now: Inputs) -> tuple[Floats, Sequence[Floats]]:
            match blaming_user(super().step, now):
                case (setpoint, (list() | tuple()) as message) if len(message) == len(fields):
                    pass
                case _:
                    raise WrongShapeError(
                        f"the algorithm {name!r}: step must return the set-points and a list with an array "
                        f"for each of its fields: return setpoints, [{', '.join(f.name for f in fields)}]"
                    )
            for values, (what, rows) in zip(message, expected, strict=True):
                check(values, rows + now.fresh.shape, what, per_end)
            check(setpoint, now.load.shape, "step returned the set-points", "DG")
            return setpoint.astype(np.float64), message

        def row_message(self) -> Sequence[Floats]:
            message, names = blaming_user(super().row_message), algorithm.row_fields
            if not isinstance(message, list | tuple) or len(message) != len(names):
                raise WrongShapeError(f"the algorithm {name!r}: row_message must return [{', '.join(names)}]")
            for values, field in zip(message, names, strict=True):
                check(values, self.row_state.shape[1:], f"row_message returned {field!r}", "row and edge end")
            return message

        if algorithm.should_send is not Algorithm.should_send:

            def should_send(self, now: Inputs) -> Any:
                sending = blaming_user(super().should_send, now)
                check(sending, now.fresh.shape, "should_send returned its flags", per_end)
                return sending.astype(bool)

    return Guarded
