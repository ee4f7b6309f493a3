# shellcheck shell=bash
# What XTC_PROBE accepts, and what each backend makes of it.

need_sdt() {
    need readelf
    echo '#include <sys/sdt.h>' | "$CC" -E - >/dev/null 2>&1 || skip "<sys/sdt.h> is not installed"
}

# compile STATEMENTS [CC_OPTION]...: compiles a function of those statements into site.o.
compile() {
    cat >"$SCRATCH/site.c" <<EOF
#include "probes/probes.h"
extern long table[8];
void site(long number, signed char small, char *text, void *pointer, double real) { $1 }
EOF
    "$CC" -I. -fPIC -c "${@:2}" "$SCRATCH/site.c" -o "$SCRATCH/site.o"
}

# No -Werror here: a bad site must be an error in a user's build too.
expect_only_good_sites_compile() {
    local site
    for site in 'SIM_BUGGIFY, text, small' 'SIM_BUGGIFY, "literal", 1' 'ALLOC_FAIL, number'; do
        compile "XTC_PROBE($site);" "$@"
    done
    for site in 'ALLOC_FAIL' 'ALLOC_FAIL, 1, 2' 'SLAB_GROW, 1' 'ALLOC_FAIL, pointer' \
        'ALLOC_FAIL, real' 'SIM_BUGGIFY, number, 1' 'SIM_BUGGIFY, pointer, 1' \
        'SIM_BUGGIFY, table, 1' 'SIM_BUGGIFY, text, text'; do
        if compile "XTC_PROBE($site);" "$@" 2>/dev/null; then
            fail "XTC_PROBE($site) compiled with $*"
        fi
    done
}

test_bad_sites_do_not_compile_without_probes() {
    expect_only_good_sites_compile -xc -std=c11
    expect_only_good_sites_compile -xc++ -std=c++17
}

test_bad_sites_do_not_compile_with_sdt() {
    need_sdt
    expect_only_good_sites_compile -DXTC_PROBES_SDT -xc -std=c11
    expect_only_good_sites_compile -DXTC_PROBES_SDT -xc++ -std=c++17
}

test_bad_sites_do_not_compile_with_dtrace() {
    need dtrace
    sh probes/xtc_probes.sh header probes/xtc_probes.d "$SCRATCH/xtc_probes_dtrace.h"
    expect_only_good_sites_compile -DXTC_HAVE_DTRACE -I"$SCRATCH" -xc -std=c11
    expect_only_good_sites_compile -DXTC_HAVE_DTRACE -I"$SCRATCH" -xc++ -std=c++17
}

test_a_misspelt_name_does_not_compile() {
    compile 'XTC_PROBE(MSG_SEND, 1, 2, 3); (void)XTC_PROBE_ENABLED(MSG_SEND);'
    ! compile 'XTC_PROBE(MSG_SENT, 1, 2, 3);' 2>/dev/null || fail "XTC_PROBE compiled"
    ! compile '(void)XTC_PROBE_ENABLED(MSG_SENT);' 2>/dev/null || fail "XTC_PROBE_ENABLED compiled"
}

test_a_site_leaves_no_code_without_probes() {
    local level
    for level in -O0 -O2; do
        compile 'table[0] = number;' "$level"
        mv "$SCRATCH/site.o" "$SCRATCH/bare.o"
        compile 'XTC_PROBE(SIM_BUGGIFY, text, table[small]); table[0] = number;' "$level"
        cmp "$SCRATCH/bare.o" "$SCRATCH/site.o"
    done
}

# Prints the operands of the notes in site.o, with each register's name replaced by "reg".
operands() {
    readelf -n "$SCRATCH/site.o" | sed -n 's/^ *Arguments: //p' |
        sed -E 's/@(%[a-z0-9]+|[xw][0-9]+)( |$)/@reg\2/g'
}

expect_operands() {
    local level
    for level in -O0 -O2; do
        compile "XTC_PROBE($1);" -DXTC_PROBES_SDT "$level"
        expect_equal "operands of $1 at $level" "$2" "$(operands)"
    done
}

test_sdt_operands_are_registers_of_the_declared_size_and_sign() {
    need_sdt
    expect_operands 'IO_DISPATCH, number, small, number, small' '-4@reg -4@reg 4@reg 8@reg'
    expect_operands 'LOOP_POLL, -1, table[number], table[2]' '-4@reg -8@reg -4@reg'
    expect_operands 'SIM_BUGGIFY, "literal", 1' '8@reg -4@reg'
}

test_the_generator_refuses_what_it_does_not_understand() {
    local definition
    awk -f probes/generate_sites.awk <<<'probe a__b(int x);' >/dev/null
    for definition in 'probe a__b(double x);' 'probe a__b(int);' 'probe a__b(int x,' \
        $'probe a__b(int x);\nprobe a__b(int y);'; do
        if awk -f probes/generate_sites.awk <<<"$definition" >/dev/null 2>&1; then
            fail "accepted: $definition"
        fi
    done
}
