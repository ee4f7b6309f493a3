"""The version of the packaged library. The dist test holds it to xtc_version_string()."""

VERSION = "2.0.0"

# The date of its man pages.
RELEASE_DATE = "December 30, 2026"

SONAME = "libxtc.so." + VERSION.split(".")[0]
