#!/bin/sh
# pack.sh OUTPUT TOP [copy FILE PATH | merge FOLDER PATH | link TARGET PATH]...
# Writes a .tar.gz with a fixed order, owner, time and modes. It needs GNU tar.
set -eu
umask 022
export LC_ALL=C

output=$1
top=$2
shift 2
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

while [ $# -gt 0 ]; do
    path=$staging/$top/$3
    mkdir -p "$(dirname "$path")"
    # Bazel marks all of its outputs executable, so the mode goes by where a file is put.
    case $1:$3 in
    link:*) ln -s "$2" "$path" ;;
    merge:*) mkdir -p "$path" && install -m 644 "$2"/* "$path" ;;
    copy:bin/* | copy:lib/*.so* | copy:*/xtc-bpftrace) install -m 755 "$2" "$path" ;;
    copy:*) install -m 644 "$2" "$path" ;;
    *) echo "pack.sh: '$1' is not copy, merge or link" >&2 && exit 2 ;;
    esac
    shift 3
done

tar=$(command -v gtar || echo tar)
"$tar" -C "$staging" -cf "$staging/archive.tar" --format=ustar --sort=name \
    --owner=0 --group=0 --numeric-owner --mtime=2000-01-01T00:00:00Z "$top"
gzip -9n <"$staging/archive.tar" >"$output"
