"""Goal-reaching robots with sparse rewards, one at a time, for the off-policy loop."""
