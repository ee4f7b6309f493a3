#!/bin/sh
# probed_archive.sh XTC_PROBES_SH PROVIDER.d OUT.a [OBJECT]...
# Archives the objects as dtrace -G leaves them, with its xtc_probes.o. It works on copies, since
# dtrace may rewrite them and Bazel's inputs are read-only. AR is the archiver.
set -eu

steps=$1
provider=$2
archive=$3
shift 3
work=$archive.members
rm -rf "$work" "$archive"
mkdir "$work"
trap 'rm -rf "$work"' EXIT

for object; do
    copy=$work/${object##*/}
    cat "$object" >"$copy"
    shift
    set -- "$@" "$copy"
done
sh "$steps" object "$provider" "$work/xtc_probes.o" "$@"

case ${AR:=ar} in
*libtool) "$AR" -D -static -o "$archive" "$@" "$work/xtc_probes.o" ;;
*) "$AR" rcsD "$archive" "$@" "$work/xtc_probes.o" ;;
esac
