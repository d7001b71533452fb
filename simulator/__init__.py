"""Trying the service without LINE: a simulated LINE, the demo and a terminal chat."""
