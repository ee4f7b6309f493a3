"""The version of the packaged library. The dist test holds it to xtc_version_string()."""

VERSION = "1.0.0"

SONAME = "libxtc.so." + VERSION.split(".")[0]
