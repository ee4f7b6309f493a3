# Prints the second file with each `diff` block of the first applied to it.
FNR == NR {
    if (/^```/) {
        in_diff = $0 == "```diff"
        n_diffs += in_diff
    } else if (in_diff) {
        if (!/^\+/) before[n_diffs] = before[n_diffs] substr($0, 2) "\n"
        if (!/^-/) after[n_diffs] = after[n_diffs] substr($0, 2) "\n"
    }
    next
}
{ text = text $0 "\n" }
END {
    for (i = 1; i <= n_diffs; i++) {
        at = index(text, before[i])
        if (at == 0) {
            print "fix " i " of the page does not fit its program" > "/dev/stderr"
            exit 1
        }
        text = substr(text, 1, at - 1) after[i] substr(text, at + length(before[i]))
    }
    printf "%s", text
}
