# Turns the public headers into a program that refers to every public function, so that a linker
# which drops unused code has no reason to drop a probe site.

BEGIN {
    RS = ";"
    print "#include <xtc.h>\n"
    print "static void (*volatile functions[])(void) = {"
}

match($0, /\nXTC_API /) {
    declaration = substr($0, RSTART)
    if (match(declaration, /xtc_[a-z_0-9]+\(/))
        print "    (void (*)(void))" substr(declaration, RSTART, RLENGTH - 1) ","
}

END {
    print "};\n"
    print "int main(int argc, char **argv) {"
    print "    (void)argv;"
    print "    return functions[(size_t)argc % (sizeof functions / sizeof *functions)] == 0;"
    print "}"
}
