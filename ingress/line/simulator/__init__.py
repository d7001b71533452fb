"""A stand-in for LINE on loopback, as strict as LINE's documentation."""

from ingress.line.simulator.records import Account, Call, Fault, Sent
from ingress.line.simulator.simulator import Simulator

__all__ = ["Account", "Call", "Fault", "Sent", "Simulator"]
