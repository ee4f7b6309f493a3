"""The operating systems and CPUs that the build can tell apart."""

OS_CONSTRAINTS = {
    "freebsd": Label("@platforms//os:freebsd"),
    "illumos": Label(":illumos_os"),
    "linux": Label("@platforms//os:linux"),
    "macos": Label("@platforms//os:osx"),
    "windows": Label("@platforms//os:windows"),
}

CPUS = ["aarch64", "x86_64"]

TARGET_OS = select({Label(":is_" + os): os for os in OS_CONSTRAINTS} | {"//conditions:default": "another system"})

TARGET_CPU = select({Label("@platforms//cpu:" + cpu): cpu for cpu in CPUS} | {"//conditions:default": "another CPU"})
