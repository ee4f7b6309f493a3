"""Reads libxtc's records from a stopped program or a core file. It runs no code there."""
