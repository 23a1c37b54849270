"""What the page is told: a fixed `Grid`, a stream of samples, and the newest `State`.

The source only ever appends to a bounded history. Each browser reads that at its own pace, so none can
hold the source up.
"""

import threading
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic_core import to_json

from boltzgrid.report.diagram import Diagram
from boltzgrid.report.figures import packed
from boltzgrid_node.control.arrays import Floats

HISTORY_S = 300
HISTORY_BYTES = 16_000_000
_FRAMES_PER_READ = 64


@dataclass(frozen=True)
class Grid:
    title: str
    unit: str
    names: Sequence[str]
    #: (sender, receiver) for each direction of each edge, as indices into `names`.
    links: Sequence[tuple[int, int]]
    #: The keys of the samples, which decide the plots. Per DG: setpoint, target, fitness, price.
    #: For the whole grid: generation, demand, imbalance, distance, frequency, max_loading.
    series: Sequence[str]
    edge_caption: str = (
        "Arrows show the power that one DG makes for another. Point at an edge's middle for that, and for "
        "its recent loss and delay."
    )
    #: The electrical network, if there is one.
    diagram: Diagram | None = None


@dataclass(frozen=True)
class State:
    """The grid at one moment. NaN stands for what is not known."""

    time_s: float
    #: A few words, and "good", "warning" or "bad".
    headline: str
    tone: str
    facts: Mapping[str, str]
    #: Per DG. A condition is "", "crashed", "tripped" or the like.
    setpoints: Sequence[float]
    conditions: Sequence[str]
    #: Per link. A flow is the power that the receiver makes for the sender.
    loss: Sequence[float]
    delay_ms: Sequence[float]
    flows: Sequence[float]
    #: The latest ones: (number, seconds, what happened).
    events: Sequence[tuple[int, float, str]] = ()
    #: Those that are raised: (title, the words that follow it).
    alarms: Sequence[tuple[str, str]] = ()
    #: Sentences on what is not known.
    notes: Sequence[str] = ()
    #: With a diagram: the signed loading of each of its lines, and each DG's local price.
    loadings: Sequence[float] = ()
    prices: Sequence[float] = ()


class Feed:
    """Any thread may use it."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        #: As server-sent events: the newest state, and once it is over, the last words.
        self.state = self.ending = b""
        self._frames: deque[tuple[float, bytes]] = deque()
        self._dropped = self._bytes = 0
        self._lock = threading.Lock()

    def add(self, times_s: Floats, series: Mapping[str, Floats], state: State) -> None:
        """Each of `series` has a row per time and, if it is per DG, a column per DG."""
        values = {key: packed(rows, "f4") for key, rows in series.items()}
        frame = _message("samples", {"times": packed(times_s), "series": values})
        with self._lock:
            self._frames.append((float(times_s[-1]), frame))
            self._bytes += len(frame)
            while self._bytes > HISTORY_BYTES or self._frames[0][0] < times_s[-1] - HISTORY_S:
                self._bytes -= len(self._frames.popleft()[1])
                self._dropped += 1
        self.state = _message("state", state)

    def end(self, sentences: Sequence[str]) -> None:
        self.ending = _message("end", sentences)

    def give_way(self) -> None:
        """End, and have the browsers load the page of the feed that is served next at the same address."""
        self.ending = _message("replaced", None)

    def read(self, position: int) -> tuple[bytes, int]:
        """Some frames from `position` on, or from the oldest one kept, and the position after them."""
        with self._lock:
            first = max(position - self._dropped, 0)
            frames = [frame for _, frame in islice(self._frames, first, first + _FRAMES_PER_READ)]
            position = self._dropped + first + len(frames)
        return b"".join(frames), position


def _message(kind: str, content: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), to_json(content, inf_nan_mode="null"))
