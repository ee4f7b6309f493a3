"""The benchmark's driver. The method is in bench.py."""
