#!/usr/bin/env bash
# Builds a Debian root without runvigil, once, in $VM_DIR or else .vm/. Clones may share it.
set -euo pipefail

SUITE=bookworm
PACKAGES=(
    ca-certificates dbus-user-session e2fsprogs initramfs-tools libpam-systemd
    linux-image-cloud-amd64 procps python3-venv sudo systemd systemd-oomd systemd-sysv tzdata udev
)
# Each program that starts costs every boot a second.
UNNEEDED=(
    {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer
    {dev-hugepages,dev-mqueue,sys-fs-fuse-connections,sys-kernel-{config,debug,tracing}}.mount
    {e2scrub_reap,getty-static,getty@tty1,kmod-static-nodes,modprobe@}.service
    systemd-{binfmt,modules-load,network-generator,networkd-wait-online,pstore}.service
    systemd-{sysusers,tmpfiles-setup-dev,update-utmp,update-utmp-runlevel}.service
)

fail() {
    echo "build.sh: $*" >&2
    exit 1
}

debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
}

inside() {
    chroot root env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}

put() {
    install -D -m 644 /dev/stdin "root$1"
}

install_debian() {
    local mirror proxy
    mirror=$(debian_mirror)
    [[ $mirror ]] || fail "apt knows no Debian mirror. Add one, and run apt-get update."
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    [[ ${proxy-} ]] && export http_proxy=$proxy
    debootstrap --variant=minbase --include=ca-certificates "$SUITE" root "$mirror"

    # The kernel knows NVMe and ext4 by itself, so its initrd is not used.
    put /etc/initramfs-tools/conf.d/small <<<MODULES=list
    put /etc/dpkg/dpkg.cfg.d/quick <<<force-unsafe-io
    put /etc/fstab <<<$'/dev/nvme0n1 / ext4 defaults 0 1\n/dev/nvme0n2 /home ext4 defaults 0 2'
    inside http_proxy="${http_proxy-}" apt-get update -q
    inside http_proxy="${http_proxy-}" apt-get install -qy --no-install-recommends "${PACKAGES[@]}"
    inside apt-get clean
}

configure() {
    put /etc/hostname <<<guest
    put /etc/hosts <<<'127.0.0.1 localhost guest'
    put /etc/resolv.conf </dev/null
    put /etc/systemd/network/wired.network <<<$'[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24'
    # On a busy host, an emulated start takes longer than the usual 90 s.
    put /etc/systemd/system.conf.d/slow.conf <<<$'[Manager]\nDefaultTimeoutStartSec=10min\nDefaultDeviceTimeoutSec=10min'
    put /etc/systemd/user.conf.d/slow.conf <<<$'[Manager]\nDefaultTimeoutStartSec=10min'
    inside systemctl enable systemd-networkd
    inside systemctl disable systemd-oomd
    inside systemctl mask "${UNNEEDED[@]}"
    mkdir -p root/etc/systemd/system-generators
    for generator in root/lib/systemd/system-generators/*; do
        [[ $generator == *fstab* ]] || ln -sf /dev/null "root/etc/systemd/system-generators/${generator##*/}"
    done

    inside useradd --uid 1000 --user-group --shell /bin/bash --groups dialout,systemd-journal owner
    inside passwd --delete owner
    put /etc/sudoers.d/owner <<<'owner ALL=(ALL) NOPASSWD: ALL'
    inside systemctl enable serial-getty@ttyS1.service
}

[[ $(uname -sm) == "Linux x86_64" && $EUID == 0 ]] || fail "this needs root on Linux, on x86-64."
hash debootstrap mke2fs qemu-system-x86_64 socat 2>/dev/null ||
    fail "first run: apt-get install debootstrap e2fsprogs qemu-system-x86 socat"

recipe=$(echo "$SUITE ${PACKAGES[*]} ${UNNEEDED[*]} $(declare -f install_debian configure)" | sha256sum)
folder=${VM_DIR:-$(dirname "$0")/../../.vm}
mkdir -p "$folder"
cd -P "$folder"
exec 9>lock
flock 9
[[ $(cat built 2>/dev/null) == "$recipe" ]] && exit

echo "Building a Debian root in $PWD, with its log in build.log"
rm -rf --one-file-system built root root.img
exec 3>&2
trap '[[ -e built ]] || tail build.log >&3' EXIT
{
    install_debian
    configure
    mke2fs -q -t ext4 -d root root.img 2G
} >build.log 2>&1
echo "$recipe" >built
