"""A stand-in for LINE on loopback, as strict as LINE's documentation."""

from simulator.line.records import Account, Call, Fault, Sent
from simulator.line.simulator import Simulator

__all__ = ["Account", "Call", "Fault", "Sent", "Simulator"]
