# shellcheck shell=bash
# Boots Debian's kernel under qemu, and runs there the tests that depend on the kernel. The one of
# Debian 12 is Linux 6.1, which has no guard regions and the first deferred io_uring.

KERNEL_FACING=(
    //inspect/{admin:admin,backtrace:backtrace,prof:prof}_test
    //platforms/os:{descriptors,pages}_test
    //xtc/{aio:aio,app:cmd,blocking:pool,chan:select,stream:stream,stream/serve:serve}_test
    //xtc/io:{backend,connect,net,rescue,signal,wait}_test
    //xtc/mem:{guard_set,stack_limits,trim}_test
    //xtc/proc:{hibernate,million}_test
    //xtc/sched:{overflow,timer}_test //xtc/sched/exec:fork_test //xtc/sched/preempt:preempt_test
)

# fill_root FOLDER: the files of the machine. It has no disk, so they go into its initramfs.
fill_root() {
    local root=$1 busybox=$XTC_CACHE/busybox-static/bin/busybox label program
    with_setup_lock unpack_package busybox-static "$busybox" || return
    tools/bazelw build --noshow_progress "${KERNEL_FACING[@]}" || return
    mkdir -p "$root"/{bin,dev,etc,lib,lib64,proc,reports,sys,tests,tmp}
    cp "$busybox" "$root/bin" && cp .ci/old_kernel_init.sh "$root/init" || return
    cp /lib64/ld-linux-x86-64.so.2 "$root/lib64" || return
    printf '%s localhost\n' 127.0.0.1 ::1 >"$root/etc/hosts"
    for label in "${KERNEL_FACING[@]}"; do
        program=$(tr : / <<<"${label#//}")
        install -D "bazel-bin/$program" "$root/tests/$program" || return
        ldd "bazel-bin/$program" | awk '$2 == "=>" { print $3 }' | xargs cp -uLt "$root/lib" || return
    done
}

# The machine has no network. Its console is the first serial port, and its reports the second.
tests_on_an_old_kernel() {
    local vm=${scratch:?}/vm package kernel report
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2; exit }')
    [[ $package == linux-image-6.1.* ]] || { echo "apt offers $package, and not 6.1" && return 1; }
    kernel=$XTC_CACHE/$package/boot/vmlinuz-${package#linux-image-}
    with_setup_lock unpack_package "$package" "$kernel" && fill_root "$vm/root" || return
    (cd "$vm/root" && find . | cpio --quiet -o -H newc) >"$vm/initramfs" || return
    timeout 3000 qemu-system-x86_64 -accel tcg,thread=multi -cpu max -smp 2 -m 10G -nic none \
        -display none -no-reboot -serial stdio -serial "file:$vm/reports.tar" -kernel "$kernel" \
        -initrd "$vm/initramfs" -append 'console=ttyS0 quiet panic=-1' </dev/null || return
    tar -C "$vm" -xf "$vm/reports.tar" || return
    for report in "$vm"/reports/*.xml; do
        add_counts "$report"
    done
    [[ ! -e $vm/reports/failed ]]
}
