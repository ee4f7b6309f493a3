"""Traces the workload and checks what it fired. ../README.md says how."""
