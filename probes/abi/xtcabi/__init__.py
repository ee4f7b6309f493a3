"""The checks that guard the probe ABI. ../README.md says what each one proves."""
