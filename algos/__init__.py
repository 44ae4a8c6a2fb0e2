"""Learners, and the rollouts they learn from."""
