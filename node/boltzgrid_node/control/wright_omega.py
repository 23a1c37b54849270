"""Wright's ω(x), the root of ω + ln ω = x. scipy has it too, but would double the size of a node.

A table gives eight digits, and one step of Newton's method the rest. A tick of a few DGs costs what its count
of numpy calls does, so there are no cases. The unknown is ω/exp(min(x, 0)), which never underflows.
"""

import numpy as np

from boltzgrid_node.control.arrays import Floats

# From 1e-20 to 1e19, beyond which ω is exp(x) or x. The middle row is ω(0), the unknown's kink.
_OMEGA = 0.5671432904097838 * np.exp(np.sinh(np.linspace(-4.5, 4.5, 24_001)))
_X = _OMEGA + np.log(_OMEGA)
_SCALED = _OMEGA / np.exp(np.minimum(_X, 0.0))


def wright_omega(x: Floats) -> Floats:
    scaled = np.interp(x, _X, _SCALED)
    guess = scaled * np.exp(np.minimum(x, 0.0))
    omega: Floats = guess / (1.0 + guess) * (1.0 + np.maximum(x, 0.0) - np.log(scaled))
    return omega
