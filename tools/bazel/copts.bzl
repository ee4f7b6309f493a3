"""Every compiler option that libxtc's own code is built with."""

_CLANG = Label("//tools/bazel:clang")
_DBG = Label("//tools/bazel:dbg")
_EXPLORING = Label("//tools/bazel:is_exploring")
_ILLUMOS = Label("//platforms:is_illumos")
_LINUX = Label("@platforms//os:linux")
_SANITIZER = Label("//tools/bazel:sanitizer")

_WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wformat=2",
    "-Wimplicit-fallthrough",
    "-Wpointer-arith",
    "-Wshadow",
    "-Wundef",
    "-Wvla",
    "-Wwrite-strings",
] + select({
    _CLANG: [
        # In a build without probes, a function that only feeds a probe is never called.
        "-Wno-unneeded-internal-declaration",
        # Older clangs have no stack clash protection on some CPUs, and say so for every file.
        "-Wno-unused-command-line-argument",
    ],
    "//conditions:default": [],
})

# Code that runs on a fiber: unwinders follow its frame pointers, and a large frame must touch
# the guard page instead of jumping it.
_FIBER_SAFE = ["-fno-omit-frame-pointer"] + select({
    _LINUX: ["-fstack-clash-protection"],
    "//conditions:default": [],
})

COPTS = _WARNINGS + _FIBER_SAFE

CONLYOPTS = [
    "-std=c11",
    "-Wmissing-prototypes",
    "-Wold-style-definition",
    "-Wstrict-prototypes",
]

CXXOPTS = ["-std=c++17"]

# Bazel's default mode does not optimise, and few who depend on a runtime want that of it.
OPTIMISED = select({
    _DBG: [],
    "//conditions:default": ["-O2"],
})

# Only XTC_API functions leave the library, and calls among them may be inlined. Joining
# neighbouring fields into one vector load stalls the CPU when they were just stored one by one.
RUNTIME_COPTS = [
    "-fvisibility=hidden",
    "-fno-tree-slp-vectorize",
] + select({
    _LINUX: ["-fno-semantic-interposition"],
    "//conditions:default": [],
})

# Internal headers have inline functions, so the runtime and its tests must agree on XTC_DEBUG.
LOCAL_DEFINES = select({
    _ILLUMOS: [
        "_XOPEN_SOURCE=700",
        "__EXTENSIONS__",
        "_REENTRANT",  # or a file that includes <errno.h> first has one errno for all threads
    ],
    "//conditions:default": ["_GNU_SOURCE"],
}) + select({
    _DBG: ["XTC_DEBUG=1"],
    _SANITIZER: ["XTC_DEBUG=1"],
    "//conditions:default": [],
}) + select({
    _EXPLORING: ["XTC_DEBUG=1", "XTC_EXPLORING"],
    "//conditions:default": [],
})

# The packages whose atomics are switch points in the exploring build, each with those below it.
# The paths of the others depend on what the process did before, so a seed would not replay alone.
SWITCHING_PACKAGES = [
    "xtc/" + name
    for name in ["aio", "blocking", "chan", "group", "io", "lock", "proc", "sched", "sup"]
]

SWITCHING_DEFINES = select({
    _EXPLORING: ["XTC_SWITCH_POINTS"],
    "//conditions:default": [],
})
