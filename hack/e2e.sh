#!/usr/bin/env bash
# Runs a command in namespaces of its own, prepared for a kubelet. One signal ends all of it, and the host is left alone.
# Usage, as root: e2e.sh COMMAND...
set -euo pipefail

if [ "${1:-}" != --inside ]; then
  [ "$(id -u)" = 0 ] || { echo "This needs root, to start a kubelet." >&2 && exit 2; }
  # Everything runs in a cgroup of its own, below the caller's so that its limits still hold. That outlives the
  # namespaces, and so is removed here.
  groups=()
  while IFS=: read -r _ controllers path; do
    filter=(-t cgroup2)
    [ -z "$controllers" ] || filter=(-t cgroup -O "$controllers")
    hierarchy=$(findmnt -n -f "${filter[@]}" -o TARGET) || continue
    groups+=("$hierarchy$path/cudafit-e2e-$$")
  done </proc/self/cgroup
  mkdir "${groups[@]}"
  trap 'sleep 1; find "${groups[@]}" -depth -type d -delete' EXIT
  (
    for group in "${groups[@]}"; do
      for file in cpuset.cpus cpuset.mems; do
        [ ! -f "$group/$file" ] || [ -f "$group/cgroup.controllers" ] || cat "$group/../$file" >"$group/$file"
      done
      echo "$BASHPID" >"$group/cgroup.procs"
    done
    exec unshare --mount --net --pid --uts --cgroup --fork --kill-child --mount-proc "$0" --inside "$@"
  )
  exit
fi
shift

hierarchies=$(findmnt -n -r -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS)
umount -R /sys 2>/dev/null || umount -l /sys
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while read -r target type options; do
  mkdir -p "$target"
  mount -t "$type" -o "$options" "$type" "$target"
done <<<"$hierarchies"
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
  # A cgroup that hands controllers down may hold no process itself.
  mkdir /sys/fs/cgroup/init
  echo $$ >/sys/fs/cgroup/init/cgroup.procs
  sed 's/[a-z_]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi
for dir in /run /var/lib /var/log; do
  mount -t tmpfs tmpfs "$dir"
done
mount --make-rshared /

# The kubelet would set these for the whole machine. It is shown the values that it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# The API server and the registry listen on the first service address, so no kube-proxy is needed.
ip link set lo up
ip link add services type bridge
ip address add 10.96.0.1/32 dev services
ip link set services up
hostname worker
"$@"
