workspace(name = "libxtc")

load("//tools/bazel:repositories.bzl", "xtc_dependencies", "xtc_test_dependencies")

xtc_dependencies()

xtc_test_dependencies()
