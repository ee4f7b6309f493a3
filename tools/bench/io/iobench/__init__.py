"""The driver of the I/O benchmarks."""
