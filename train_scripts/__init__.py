"""The published settings, and the commands that run them."""
