"""Speed, as ratios to a peer on the same work in the same run: `python -m benchmarks`."""
