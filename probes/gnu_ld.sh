#!/bin/sh
# GNU ld, for a command line that Bazel wrote for lld or gold.
#
# Bazel passes a library as its objects between --start-lib and --end-lib, which GNU ld does not
# know. This puts each such group into an archive, which means the same.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# One argument a line, escaped as in a response file. The compiler writes its own in that form.
for argument; do
    case $argument in
    @*) cat "${argument#@}" && echo ;;
    *) printf '%s\n' "$argument" | sed "s/[\\\\ '\"]/\\\\&/g" ;;
    esac
done | awk -v work="$work" '
    $0 == "--start-lib" { group = work "/" ++count ".group"; next }
    $0 == "--end-lib" { close(group); print group ".a"; group = ""; next }
    group != "" { print >group; next }
    $0 != "" { print }
' >"$work/arguments"

for group in "$work"/*.group; do
    [ ! -e "$group" ] || ar qcs "$group.a" "@$group"
done
ld.bfd "@$work/arguments"
