"""Curricula that make levels: the designer, and what it is paid."""
