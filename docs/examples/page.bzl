"""The programs that a page of the manual lists, and the test that holds the page to them."""

load("//tools/bazel:defs.bzl", "xtc_binary")
load("//tools/bazel:shell_test.bzl", "xtc_shell_test")

def page_examples(name, programs, failing = [], data = [], deps = [], extension = ".c"):
    """Builds each PROGRAM.c of docs/NAME.md, and tests them with NAME_test.sh.

    Args:
        name: The page's name.
        programs: Those that succeed, and print what the page says.
        failing: Those that fail or never end, and so are tested in another way.
        data: What else the test needs.
        deps: The adapters that the programs use.
        extension: That of their sources.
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
        src = name + "_test.sh",
        data = data + listed + [program + extension for program in listed] + [
            Label("//docs:%s.md" % name),
            Label(":getting_started_test.sh"),
        ],
        env = {"LISTED": " ".join(programs)},
    )
