# shellcheck shell=bash
# Holds the pages of the manual to the headers and to one another.

PAGES=(README.md docs/*.md)

test_each_page_with_a_listing_has_a_test() {
    expect_equal "pages with C or C++" "$(tr ' ' '\n' <<<"$TESTED_PAGES" | sort)" \
        "$(grep -lE '^```(c|cc|cpp|c\+\+)$' "${PAGES[@]}" | sort)"
}

test_the_overview_lists_the_greeter() {
    sed -n '/^\.Bd/,/^\.Ed/p' docs/man/xtc.7 | sed '1d; $d; s/\\e/\\/g' |
        diff -u - docs/examples/greeter.c
}

test_the_readme_lists_every_page() {
    local page
    for page in docs/*.md; do
        grep -q "^| \[.*]($page)" README.md || fail "$page is not in its table"
    done
}

anchors() {
    sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

test_links_between_pages_lead_somewhere() {
    local page link target n_links=0
    for page in "${PAGES[@]}"; do
        while read -r link; do
            target=$(dirname "$page")/${link%#*}
            [[ $link != '#'* ]] || target=$page
            [[ -f $target ]] || fail "$page: there is no $link"
            [[ $link != *'#'* ]] || grep -qxF "${link#*#}" <(anchors "$target") ||
                fail "$page: there is no $link"
            n_links=$((n_links + 1))
        done < <(grep -oE '\]\(((docs/)?[a-z-]+\.md)?(#[^)]*)?\)' "$page" | sed 's/^..//; s/.$//')
    done
    ((n_links > 50)) || fail "only $n_links links were found"
}

test_the_names_in_these_pages_exist() {
    names() { grep -ohE '\b(xtc|XTC)_[A-Za-z0-9_]*[A-Za-z0-9]\b' "$@" | sort -u; }
    expect_equal "in no header" xtc_usdt \
        "$(names docs/{coming-from,limits,platforms}.md | comm -23 - <(names xtc/include/*.h xtc/adapters/*/include/*.h))"
}

# A figure stands before its constant, as in "16 KiB (`XTC_STACK_MIN`)".
test_the_limits_are_those_of_the_headers() {
    # shellcheck disable=SC2016
    grep -oE '[0-9][0-9,]*( [A-Za-zµ]+)? \(`XTC_\w+`\)' docs/limits.md | tr -d ',()`' |
        sed 's/ KiB/<<10/; s/ MiB/<<20/; s/ GiB/<<30/; s/ µs/*1000/' |
        awk '{ print "_Static_assert(" $NF " == (" $1 "), \"" $NF "\");" }' >"$SCRATCH/limits.c"
    expect_equal "constants checked" "$(grep -o '(.XTC_' docs/limits.md | wc -l)" \
        "$(wc -l <"$SCRATCH/limits.c")"
    "$CC" -std=c11 -Ixtc/include -include xtc.h -fsyntax-only "$SCRATCH/limits.c"
}
