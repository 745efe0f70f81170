"""Measure and tune the methods on a log, with the same code that answers live requests."""
