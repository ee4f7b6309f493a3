# Prints the second file with the `diff` block of the first applied to it.
FNR == NR {
    if (/^```/) {
        in_diff = $0 == "```diff"
    } else if (in_diff) {
        if (!/^\+/) before = before substr($0, 2) "\n"
        if (!/^-/) after = after substr($0, 2) "\n"
    }
    next
}
{ text = text $0 "\n" }
END {
    sub(/\.\.\/check/, "docs/examples/check", text) # the result lies in another folder
    at = index(text, before)
    if (at == 0) {
        print "the page's fix does not fit its program" > "/dev/stderr"
        exit 1
    }
    printf "%s", substr(text, 1, at - 1) after substr(text, at + length(before))
}
