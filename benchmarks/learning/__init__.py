"""Compares how Gradus learns with how a reference implementation does, at equal settings."""
