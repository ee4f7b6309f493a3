"""Looks for a working dtrace, for SystemTap's <sys/sdt.h> and for libraries on the host."""

load("//xtc/adapters:libraries.bzl", "LIBRARIES")

_TRIAL_PROVIDER = "provider trial {\n    probe fired(int);\n};\n"
_SDT_TRIAL = "void trial(int x) { STAP_PROBE1(trial, fired, x); }"
_LIBURING_TRIAL = "int trial(void) { return io_uring_get_events(0) + IORING_SETUP_DEFER_TASKRUN; }"

_OS_NAMES = {"freebsd": "freebsd", "linux": "linux", "mac": "macos", "sunos": "illumos", "windows": "windows"}
_CPU_NAMES = {"aarch64": "aarch64", "amd64": "x86_64", "arm64": "aarch64", "x86_64": "x86_64"}

def _host_os(ctx):
    for prefix, name in _OS_NAMES.items():
        if ctx.os.name.startswith(prefix):
            return name
    return ctx.os.name

def _find_program(ctx, name):
    """Returns a program's path or None, and has Bazel look again when it comes or goes."""
    if "/" in name:
        places = [name if name.startswith("/") else "%s/%s" % (ctx.workspace_root, name)]
    else:
        folders = ctx.getenv("PATH", "").split(":") + ["/usr/sbin"]
        places = [folder + "/" + name for folder in folders if folder.startswith("/")]
    for place in places:
        ctx.watch(place)
        if ctx.path(place).exists:
            return place
    return None

def _find_dtrace(ctx, flags):
    """Returns the path of a dtrace that makes a header, or "" and what is wrong."""
    name = ctx.getenv("DTRACE") or "dtrace"
    program = _find_program(ctx, name)
    if not program:
        return "", "there is no program '%s'" % name
    ctx.file("trial.d", _TRIAL_PROVIDER)
    result = ctx.execute([program] + [flag for flag in flags.split(" ") if flag] + ["-h", "-s", "trial.d", "-o", "trial.h"])
    if result.return_code != 0 or not ctx.path("trial.h").exists:
        return "", ("'%s -h' made no header. %s" % (program, result.stderr or result.stdout)).strip()
    return program, ""

def _has_header(ctx, cpu, header, trial, subfolder = ""):
    for folder in ["/usr/include", "/usr/include/%s-linux-gnu" % cpu, "/usr/local/include"]:
        ctx.watch("/".join([folder, subfolder, header]))
    compiler = _find_program(ctx, ctx.getenv("CC") or "cc")
    if not compiler:
        return False
    ctx.file("trial.c", "#define _GNU_SOURCE\n#include <%s>\n%s\n" % (header, trial))
    command = [compiler, "-Werror=implicit-function-declaration", "-fsyntax-only", "trial.c"]
    return ctx.execute(command + (["-I/usr/include/" + subfolder] if subfolder else [])).return_code == 0

def _find_adapters(ctx, os, cpu):
    """Returns the adapters whose library is there. Each gets a target for that library's headers."""
    found = []
    build = 'load("@rules_cc//cc:cc_library.bzl", "cc_library")\n'
    for name, library in LIBRARIES.items():
        folders = [each for each in library.folders if _has_header(ctx, cpu, library.header, library.trial, each)]
        if folders and os == "linux":
            found.append(name)
            headers = []
            for file in ctx.path("/usr/include/" + folders[0]).readdir() if folders[0] else []:
                if file.basename.endswith(".h"):
                    headers.append("%s/%s" % (name, file.basename))
                    ctx.symlink(file, headers[-1])
            build += "cc_library(name = %r, hdrs = %r, includes = %r, visibility = %r)\n" % (
                name + "_headers",
                headers,
                [name] if headers else [],
                ["//visibility:public"],
            )
    ctx.file("BUILD.bazel", build)
    return found

def _probe_tools_repository_impl(ctx):
    os = _host_os(ctx)
    cpu = _CPU_NAMES.get(ctx.os.arch, ctx.os.arch)
    flags = ctx.getenv("DTRACEFLAGS", "")
    dtrace, problem = ("", "Windows has none") if os == "windows" else _find_dtrace(ctx, flags)
    host = {
        "adapters": _find_adapters(ctx, os, cpu),
        "cpu": cpu,
        "dtrace": dtrace,
        "dtrace_flags": flags,
        "dtrace_is_named": bool(ctx.getenv("DTRACE")),
        # Oracle's macros call functions that dtrace -G disposes of. SystemTap's call none.
        "dtrace_is_oracle": os == "linux" and bool(dtrace) and "__dtrace_" in ctx.read("trial.h", watch = "no"),
        "dtrace_problem": problem,
        "has_liburing": os == "linux" and _has_header(ctx, cpu, "liburing.h", _LIBURING_TRIAL),
        "has_sdt_header": os == "linux" and _has_header(ctx, cpu, "sys/sdt.h", _SDT_TRIAL),
        "os": os,
    }
    ctx.file("host.bzl", "HOST = %r\n" % host)

probe_tools_repository = repository_rule(
    implementation = _probe_tools_repository_impl,
    doc = "Writes what it finds as HOST in host.bzl. Takes DTRACE, DTRACEFLAGS and CC from --repo_env.",
    configure = True,
    local = True,
)

def _probe_tools_impl(_ctx):
    probe_tools_repository(name = "xtc_probe_tools")

probe_tools = module_extension(implementation = _probe_tools_impl)
