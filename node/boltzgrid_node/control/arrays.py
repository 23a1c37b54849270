"""Names for the array types that the controllers use, and for the numbers that they use at every tick."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

# numpy converts a Python number anew at each use, which for a few DGs costs as much as the arithmetic.
ZERO: Floats = np.array(0.0)
HALF: Floats = np.array(0.5)
ONE: Floats = np.array(1.0)
FOUR: Floats = np.array(4.0)
ONE_TICK: Ints = np.array(1)
