"""The programs that a page of the manual lists, and the test that holds the page to them."""

load("//tools/bazel:defs.bzl", "xtc_binary")
load("//tools/bazel:shell_test.bzl", "xtc_shell_test")

def page_examples(name, programs, failing = [], data = [], deps = [], extension = ".c", test = None):
    """Builds each PROGRAM.c of docs/NAME.md, and holds the page to them with listings_test.sh.

    Args:
        name: The page's name.
        programs: Those that succeed, and print what the page says.
        failing: Those that fail or never end, and so are tested in another way.
        data: What else the test needs.
        deps: The adapters that the programs use.
        extension: That of their sources.
        test: A script with further cases, which sources listings_test.sh and runs in its place.
    """
    listed = programs + failing
    for program in listed:
        xtc_binary(
            name = program,
            srcs = [program + extension],
            visibility = ["//docs/examples:__subpackages__"],
            deps = deps + [Label(":check"), Label("//xtc:libxtc")],
        )
    xtc_shell_test(
        name = name + "_test",
        size = "small",
        src = test or Label(":listings_test.sh"),
        data = data + listed + [program + extension for program in listed] + [
            Label("//docs:%s.md" % name),
            Label(":listings_test.sh"),
        ],
        env = {
            "EXAMPLES": native.package_name(),
            "LISTED": " ".join([program + extension for program in programs]),
            "PAGE": "docs/%s.md" % name,
        },
    )
