# Turns the provider definition into one macro for each probe, in POSIX awk:
#
#   probe slab__grow(uintptr_t slab, size_t bytes);
#
#   #define XTC__PROBE_SLAB_GROW(slab_, bytes_) XTC__PROBE_SITE(2, slab__grow, SLAB_GROW, \
#       XTC__PROBE_INTEGER(uintptr_t, slab_), XTC__PROBE_INTEGER(size_t, bytes_))
#   #define XTC__PROBE_ENABLED_SLAB_GROW XTC__PROBE_IS_ENABLED(SLAB_GROW)
#
# A declaration takes one line. One that is not understood fails the build.

function fail(message) {
    print FILENAME ":" FNR ": " message | "cat 1>&2"
    failed = 1
    exit 1
}

function trim(text) {
    sub(/^[ \t]+/, "", text)
    sub(/[ \t]+$/, "", text)
    return text
}

# The macro parameter for a declaration such as "int loop".
function parameter(declaration) {
    match(declaration, /[a-z_0-9]*$/)
    return substr(declaration, RSTART) "_"
}

# The expression that checks and converts that parameter.
function operand(declaration,    type) {
    type = declaration
    sub(/ *[a-z_0-9]*$/, "", type)
    if (type == "const char *")
        return "XTC__PROBE_STRING(" parameter(declaration) ")"
    if (type !~ /^(int|size_t|uintptr_t|u?int(32|64)_t)$/)
        fail("unsupported argument '" declaration "'")
    return "XTC__PROBE_INTEGER(" type ", " parameter(declaration) ")"
}

function emit(name, arguments,    macro, count, list, i, parameters, operands) {
    macro = toupper(name)
    gsub(/__/, "_", macro)
    if (macro in seen)
        fail("probe " name " is declared twice")
    seen[macro] = 1
    count = split(arguments, list, ",")
    for (i = 1; i <= count; i++) {
        parameters = parameters (i > 1 ? ", " : "") parameter(trim(list[i]))
        operands = operands ", " operand(trim(list[i]))
    }
    print "#define XTC__PROBE_" macro "(" parameters ") \\"
    print "    XTC__PROBE_SITE(" count ", " name ", " macro operands ")"
    print "#define XTC__PROBE_ENABLED_" macro " XTC__PROBE_IS_ENABLED(" macro ")"
    print ""
}

BEGIN {
    print "/* Generated from xtc_probes.d by generate_sites.awk. */"
    print "#ifndef XTC_PROBES_SITES_H"
    print "#define XTC_PROBES_SITES_H"
    print ""
}

$1 == "probe" {
    if ($0 !~ /^[ \t]*probe [a-z_0-9]+\([^()]+\);$/)
        fail("expected 'probe name(type name, ...);' on one line")
    split(substr(trim($0), length("probe ") + 1), part, /[()]/)
    emit(part[1], part[2])
}

END {
    if (!failed)
        print "#endif"
}
