# Writes the files that `source` and `header` name. Each input line is a file's include name, a tab,
# and its path. A header is pasted where it is first included.

BEGIN {
    FS = "\t"
    # A C file whose name ends so is compiled only where the condition holds.
    condition["x86_64"] = "defined(__x86_64__)"
    condition["aarch64"] = "defined(__aarch64__)"
    condition["linux"] = "defined(__linux__)"
    condition["generic"] = "!defined(__linux__)"
    condition["freebsd"] = "defined(__FreeBSD__)"
    condition["macos"] = "defined(__APPLE__)"
    condition["illumos"] = "defined(__sun)"
    condition["elf"] = "defined(__ELF__)"
    condition["posix"] = "defined(__unix__) || defined(__APPLE__)"
    condition["uring"] = "defined(XTC_HAVE_LIBURING)"
    condition["nouring"] = "!defined(XTC_HAVE_LIBURING)"
}

{
    name = $1
    is_public = sub(/^xtc\/include\//, "", name)
    path[name] = $2
    if (is_public)
        public[name] = 1
    else if (name ~ /\.c$/)
        units[++n_units] = name
}

function die(message) {
    print "amalgamate.awk: " message > "/dev/stderr"
    exit 1
}

function condition_of(name,    suffix) {
    for (suffix in condition)
        if (name ~ "_" suffix "\\.c$")
            return condition[suffix]
    if (name ~ /^platforms\//)
        die("no condition is known for " name)
    return ""
}

function paste(name, out,    line, included, status) {
    pasted[name] = ++n_pasted
    print "\n/* ---- " name " ---- */" > out
    while ((status = (getline line < path[name])) > 0) {
        included = line
        if (sub(/^#include ["<]/, "", included) && sub(/[">].*$/, "", included)) {
            if (included in path) {
                if (!(included in pasted))
                    paste(included, out)
                continue
            }
            if (line ~ /^#include "[^"]*\//)
                die(name " includes " included ", which is not among the sources")
        }
        print line > out
    }
    if (status < 0)
        die("cannot read " path[name])
    close(path[name])
}

# What was pasted under a condition may be missing after it, so it is forgotten.
function paste_conditionally(name, test,    before, other) {
    before = n_pasted
    print "\n#if " test > source
    paste(name, source)
    print "#endif" > source
    for (other in path)
        if ((other in pasted) && pasted[other] > before)
            delete pasted[other]
}

function write_banner(out, what,    line) {
    print "/*\n * " what " Generated: change the sources instead.\n *" > out
    while ((getline line < licence) > 0)
        print (line == "" ? " *" : " * " line) > out
    close(licence)
    print " */" > out
}

END {
    write_banner(header, "The public headers of libxtc.")
    paste("xtc.h", header)
    for (name in public)
        if (!(name in pasted))
            die("xtc.h does not include " name)

    write_banner(source, "All of libxtc: cc -c xtc.c.")
    print "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif" > source
    print "#if defined(__sun) && !defined(_XOPEN_SOURCE)" > source
    print "#define _XOPEN_SOURCE 700\n#define __EXTENSIONS__ 1\n#endif" > source
    print "#if defined(__sun) && !defined(_REENTRANT)\n#define _REENTRANT 1\n#endif" > source
    print "#define XTC_AMALGAMATION 1\n#include \"xtc.h\"" > source
    for (i = 1; i <= n_units; i++)
        if (condition_of(units[i]) == "")
            paste(units[i], source)
    for (i = 1; i <= n_units; i++)
        if (condition_of(units[i]) != "")
            paste_conditionally(units[i], condition_of(units[i]))
}
