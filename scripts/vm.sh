# A virtual machine with two NUMA nodes and cgroup v2, for the suites in tests/vm. QEMU and the kernel
# are unpacked under the cache folder, not installed.
. scripts/images.sh

vm=$cache/numa-vm

unpack_packages() {
    has apt-get || die "this suite takes QEMU and a kernel from Debian's packages"
    say "Unpacking QEMU and a kernel in $vm"
    apt-cache show linux-image-cloud-amd64 >/dev/null 2>&1 || in_turn as_root apt-get update -qq
    local kernel qemu package
    kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
    qemu=$(apt-get install --simulate --no-install-recommends qemu-system-x86 | awk '/^Inst/ { print $2 }')
    rm -rf "$vm.new" && mkdir -p "$vm.new/debs"
    (cd "$vm.new/debs" && apt-get download -qq "$kernel" busybox-static seabios \
        qemu-system-{x86,common,data} $qemu 2>&1 | { grep -v unsandboxed || true; })
    for package in "$vm.new"/debs/*.deb; do
        dpkg --fsys-tarfile "$package" | tar -x -C "$vm.new" --exclude='*/lib/modules' --exclude='*/share/doc'
    done
    rm -r "$vm.new/debs"
    mv "$vm.new" "$vm"
}

# In software, which needs no rights. The machine has no network and no disk.
boot() {
    local libraries=$vm/usr/lib/x86_64-linux-gnu
    LD_LIBRARY_PATH=$libraries:$vm/lib/x86_64-linux-gnu QEMU_MODULE_DIR=$libraries/qemu \
        timeout --foreground 900 "$vm/usr/bin/qemu-system-x86_64" \
        -L "$vm/usr/share/qemu" -L "$vm/usr/share/seabios" \
        -accel tcg -M q35 -nodefaults -nic none -display none -serial stdio -no-reboot \
        -m 2G -smp 4,sockets=2 \
        -object memory-backend-ram,id=m0,size=1G -numa node,nodeid=0,cpus=0-1,memdev=m0 \
        -object memory-backend-ram,id=m1,size=1G -numa node,nodeid=1,cpus=2-3,memdev=m1 \
        -device pxb-pcie,id=far,bus_nr=128,numa_node=1 -device pcie-root-port,id=socket1,bus=far \
        -device virtio-rng-pci,bus=socket1 \
        -kernel "$vm"/boot/vmlinuz-* -initrd "$scratch/initramfs" \
        -append 'console=ttyS0 quiet panic=-1 no_timer_check mitigations=off' </dev/null
}

# Sets `root` to the machine's files, with the binary among them, for the suite to add to.
prepare_vm() {
    [ "$(uname -m)" = x86_64 ] || die "this suite boots this machine's own build on x86-64"
    [ -d "$vm" ] || unpack_packages
    [ -n "${SLOTWISE:-}" ] || cargo_test --no-run --test e2e
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    umask 022
    root=$scratch/root
    mkdir -p "$root/bin"
    cp "$(find "$vm" -type f -path '*/bin/busybox')" "$root/bin"
    cp tests/vm/{init,checks} "$root"
    strip -o "$root/bin/slotwise" "${SLOTWISE:-$(binary)}"
    add_libraries "$root" "$root/bin/slotwise"
}

# run_vm SUITE
run_vm() {
    cp "tests/vm/$1" "$root/suite"
    (cd "$root" && find . | bin/busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$scratch/initramfs"
    say "Booting"
    boot | tee "$scratch/console"
    grep -q '^PASSED' "$scratch/console" || die "the checks in the virtual machine did not pass"
}
