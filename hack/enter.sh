#!/usr/bin/env bash
# Runs a command inside a root file system, in namespaces of its own. One signal ends all of it.
# Usage, as root:
#   enter.sh build ROOT COMMAND...
#     changes ROOT, with this machine's network, and its certificate authorities in /run/authorities.pem.
#   enter.sh start ROOT SCRATCH DRIVER USER COMMAND...
#     writes only to SCRATCH/upper, has loopback alone, and finds the libraries of the directory DRIVER.
set -euo pipefail

if [ "$1" != --inside ]; then
  [ "$(id -u)" = 0 ] || { echo "This needs root, to enter an image." >&2 && exit 2; }
  namespaces=(--mount --pid --ipc --uts)
  [ "$1" = build ] || namespaces+=(--net)
  exec unshare "${namespaces[@]}" --fork --kill-child "$0" --inside "$@"
fi

mount_kernel_files() {
  mount -t proc proc "$root/proc"
  mount -t sysfs -o ro sysfs "$root/sys"
  mount -t tmpfs -o mode=755 tmpfs "$root/dev"
  for device in null zero full random urandom tty; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
  done
  mkdir -m 1777 "$root/dev/shm"
  ln -s /proc/self/fd "$root/dev/fd"
  ln -s fd/0 "$root/dev/stdin"
  ln -s fd/1 "$root/dev/stdout"
  ln -s fd/2 "$root/dev/stderr"
}

build() {
  root=$1
  mount_kernel_files
  mount -t tmpfs tmpfs "$root/run"
  cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root/run/authorities.pem"
  for file in /etc/hosts /etc/resolv.conf; do
    mount --bind -o ro "$file" "$root$file"
  done
  chroot "$root" "${@:2}"
}

start() {
  local scratch=$2 driver=$3 user=$4
  root=$scratch/merged
  mkdir -p "$scratch"/{upper,work,merged}
  mount -t overlay -o "lowerdir=$1,upperdir=$scratch/upper,workdir=$scratch/work" overlay "$root"
  mount_kernel_files
  ip link set lo up
  hostname container
  echo "127.0.0.1 localhost container" >"$root/etc/hosts"
  # The NVIDIA container runtime mounts each library under its full version, and has ldconfig make the links.
  for library in "$driver"/lib*.so.*.*; do
    touch "$root/usr/lib/x86_64-linux-gnu/${library##*/}"
    mount --bind -o ro "$library" "$root/usr/lib/x86_64-linux-gnu/${library##*/}"
  done
  chroot "$root" /sbin/ldconfig
  exec chroot --userspec="$user" "$root" "${@:5}"
}

case $2 in
  build) build "${@:3}" ;;
  start) start "${@:3}" ;;
  *) echo "enter.sh: no mode is named $2" >&2 && exit 2 ;;
esac
