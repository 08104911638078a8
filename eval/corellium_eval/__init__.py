"""The A/B evaluator and the benchmarks."""
