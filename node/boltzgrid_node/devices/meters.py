"""What a meter's readings say, given that it may be slow, or mounted the wrong way round."""

from collections import deque
from statistics import fmean

#: A sign is judged over spans of this length, which is longer than a meter takes to refresh.
SPAN_S = 2.0
#: So many spans in a row make a sign wrong. Two settle that it is right.
_WRONG_SPANS, _RIGHT_SPANS = 3, 2


class SignCheck:
    """Tells a meter's sign from how it answers: power added behind it must lower its import by as much.

    A load that grows while the units follow it can look like a wrong sign for a moment. Acting on the
    reversed reading then moves the units against the load, which proves the sign right for good.
    """

    def __init__(self, least_change: float) -> None:
        self._least_change, self._score = least_change, 0
        self._span: tuple[float, float, float] | None = None

    @property
    def reversed(self) -> bool:
        return self._score >= _WRONG_SPANS

    @property
    def proved_right(self) -> bool:
        return self._score <= -_RIGHT_SPANS

    def corrected(self, now_s: float, added: float, imported: float) -> float:
        """The import, with the sign that it appears to have."""
        start_s, added_before, imported_before = self._span = self._span or (now_s, added, imported)
        if now_s - start_s >= SPAN_S and not self.proved_right:
            self._span = now_s, added, imported
            if abs(added - added_before) >= self._least_change:
                answer = (imported - imported_before) / (added - added_before)
                if 0.6 < answer < 1.5:
                    self._score = max(self._score, 0) + 1
                elif -1.5 < answer < -0.6:
                    self._score = min(self._score, 0) - 1
        return -imported if self.reversed else imported


class LoadBehindMeter:
    """The load behind a meter that also sees the generator: its import, plus the output at its moment.

    That moment is not known, and the present output would feed the generator's own moves back as load. So
    any output of the last `age_s` may be meant, and the estimate moves only as far as none of them fits it.
    """

    def __init__(self, age_s: float) -> None:
        self._age_s = age_s
        self._outputs: deque[tuple[float, float]] = deque()
        self._load: float | None = None

    def mean_output(self, since_s: float, output: float) -> float:
        """From `since_s` to the present `output`: the best single guess at what a reading has seen."""
        return fmean([output, *(earlier for then_s, earlier in self._outputs if then_s >= since_s)])

    def estimate(self, now_s: float, output: float, imported: float) -> float:
        self._outputs.append((now_s, output))
        while self._outputs[0][0] < now_s - self._age_s:
            self._outputs.popleft()
        loads = [imported + earlier for _, earlier in self._outputs]
        self._load = loads[-1] if self._load is None else min(max(self._load, min(loads)), max(loads))
        return self._load
