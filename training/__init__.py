"""Wires a method from its parts, runs it and evaluates it."""
