"""The SunSpec points that we use, and where they lie in their models."""

from boltzgrid_node.devices.sunspec.points import Integer, Point, float_point, scale_factor

DISABLED, ENABLED = 0, 1
WATTS = 1  # As a mode; 0 is per cent.


class Common:
    IDS = (1,)
    MAKER = range(2, 18)


class Controls:
    """The set-point of DERCtlAC."""

    IDS = (704,)
    SCALE = scale_factor("WSet_SF", 55)
    ENABLE = Point("WSetEna", 22)
    MODE = Point("WSetMod", 23)
    SETPOINT = Point("WSet", 24, Integer.INT32, SCALE)
    REVERT_SETPOINT = Point("WSetRvrt", 26, Integer.INT32, SCALE)
    REVERT_ENABLE = Point("WSetEnaRvrt", 30)  # What WSetEna becomes at expiry; not the timer's switch.
    REVERT_TIME = Point("WSetRvrtTms", 31, Integer.UINT32)
    REVERT_REMAINING = Point("WSetRvrtRem", 33, Integer.UINT32)
    COMMAND = (ENABLE, MODE, SETPOINT)
    TIMER = (REVERT_SETPOINT, REVERT_ENABLE, REVERT_TIME)


class Cap704:
    """The cap of DERCtlAC, in per cent of WMax."""

    IDS = (704,)
    ENABLE = Point("WMaxLimPctEna", 14)
    PERCENT = Point("WMaxLimPct", 15, scale=scale_factor("WMaxLimPct_SF", 54))
    REVERT_ENABLE = Point("WMaxLimPctEnaRvrt", 17)
    REVERT_TIME = Point("WMaxLimPctRvrtTms", 18, Integer.UINT32)


class Cap123:
    """The cap of the immediate controls, in per cent of WMax."""

    IDS = (123,)
    PERCENT = Point("WMaxLimPct", 5, scale=scale_factor("WMaxLimPct_SF", 23))
    REVERT_TIME = Point("WMaxLimPct_RvrtTms", 7)
    ENABLE = Point("WMaxLim_Ena", 9)


class Storage:
    """A battery's most discharge and most charge, in per cent of WChaMax. Below 0, each forces the other."""

    IDS = (124,)
    FULL_RATE = Point("WChaMax", 2, scale=scale_factor("WChaMax_SF", 18))
    MODE = Point("StorCtl_Mod", 5)
    DISCHARGE = Point("OutWRte", 12, Integer.INT16, scale_factor("InOutWRte_SF", 25))
    CHARGE = Point("InWRte", 13, Integer.INT16, DISCHARGE.scale)
    REVERT_TIME = Point("InOutWRte_RvrtTms", 15)
    GRID_CHARGING = Point("ChaGriSet", 17)
    LIMIT_CHARGE, LIMIT_DISCHARGE = 1, 2  # The bits of MODE.


class Meter:
    """The meters with integer values, which differ only in their wiring."""

    IDS: tuple[int, ...] = (201, 202, 203, 204)
    VOLTAGE = Point("PhV", 7, Integer.INT16, scale_factor("V_SF", 15))
    PHASE_VOLTAGE = Point("PhVphA", 8, Integer.INT16, VOLTAGE.scale)
    LINE_VOLTAGE = Point("PPV", 11, Integer.INT16, VOLTAGE.scale)
    FREQUENCY = Point("Hz", 16, Integer.INT16, scale_factor("Hz_SF", 17))
    POWER = Point("W", 18, Integer.INT16, scale_factor("W_SF", 22))


class FloatMeter(Meter):
    IDS = (211, 212, 213, 214)
    VOLTAGE = float_point("PhV", 10)
    PHASE_VOLTAGE = float_point("PhVphA", 12)
    LINE_VOLTAGE = float_point("PPV", 18)
    FREQUENCY = float_point("Hz", 26)
    POWER = float_point("W", 28)


class Output:
    """DERMeasureAC."""

    IDS: tuple[int, ...] = (701,)
    STATE = Point("ConnSt", 5)
    MODE: Point | None = Point("DERMode", 8, Integer.UINT32)
    POWER = Point("W", 10, Integer.INT16, scale_factor("W_SF", 116))
    FREQUENCY = Point("Hz", 17, Integer.UINT32, scale_factor("Hz_SF", 115))
    RUNNING = 1  # A value of STATE, as are the next.
    DISCONNECTED: tuple[int, ...] = (0,)
    GRID_FOLLOWING, GRID_FORMING = 1, 2  # The bits of MODE.


class Output100(Output):
    """The inverter models with integer values, which differ only in their phases."""

    IDS: tuple[int, ...] = (101, 102, 103)
    MODE = None
    POWER = Point("W", 14, Integer.INT16, scale_factor("W_SF", 15))
    FREQUENCY = Point("Hz", 16, scale=scale_factor("Hz_SF", 17))
    STATE = Point("St", 38)
    RUNNING = 4
    DISCONNECTED = (1, 7)  # Off, or at fault. One that sleeps or stands by may only be waiting for a command.


class FloatOutput(Output100):
    IDS = (111, 112, 113)
    POWER = float_point("W", 22)
    FREQUENCY = float_point("Hz", 24)
    STATE = Point("St", 48)


class Capacity:
    """DERCapacity: the ratings, and the settings that may lower them."""

    IDS = (702,)
    RATING = Point("WMaxRtg", 2, scale=scale_factor("W_SF", 45))
    CHARGE_RATING = Point("WChaRteMaxRtg", 10, scale=RATING.scale)
    DISCHARGE_RATING = Point("WDisChaRteMaxRtg", 11, scale=RATING.scale)
    MOST_OUTPUT = Point("WMax", 26, scale=RATING.scale)
    MOST_CHARGE = Point("WChaRteMax", 34, scale=RATING.scale)


class Nameplate:
    IDS = (120,)
    RATING = Point("WRtg", 3, scale=scale_factor("WRtg_SF", 4))
    CHARGE_RATING = Point("MaxChaRte", 23, scale=scale_factor("MaxChaRte_SF", 24))
    DISCHARGE_RATING = Point("MaxDisChaRte", 25, scale=scale_factor("MaxDisChaRte_SF", 26))


class BasicSettings:
    IDS = (121,)
    MOST_OUTPUT = Point("WMax", 2, scale=scale_factor("WMax_SF", 22))


class Status:
    """The inverter's extended measurements and status."""

    IDS = (122,)
    AVAILABLE = Point("WAval", 31, Integer.UINT16, scale_factor("WAval_SF", 32))


METERS = {model_id: table for table in (Meter, FloatMeter) for model_id in table.IDS}
OUTPUTS = {model_id: table for table in (Output, Output100, FloatOutput) for model_id in table.IDS}
