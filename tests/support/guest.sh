#!/bin/bash
# Boots a throw-away host over IMAGE, and again whenever it reboots. Runs as the first process of new mount, PID and
# cgroup namespaces, inside a network namespace that has only loopback.
set -eu
image=$1 work=$2 name=$3 store=$4
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mkdir -p "$work"/{upper,scratch,root}
root=$work/root
mount -t overlay overlay -o "lowerdir=$image,upperdir=$work/upper,workdir=$work/scratch" "$root"

echo "$name" >"$root/etc/hostname"
: >"$root/etc/machine-id"
rm -f "$root/var/lib/dbus/machine-id"
for unit in {sleep,suspend,hibernate,hybrid-sleep,suspend-then-hibernate}.target apt-daily{,-upgrade}.timer; do
  ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
chroot "$root" useradd --create-home --shell /bin/bash --password '*' ops
for home in root home/ops; do install -D -m 600 "$work/key.pub" "$root/$home/.ssh/authorized_keys"; done
# The guest has no network, so it shares what has been downloaded outside.
mkdir -p "$root/home/ops/.local/share/dshplay"
ln -s /opt/downloads/{runtimes,tools} "$root/home/ops/.local/share/dshplay"
chroot "$root" chown -Rh ops: /home/ops
binds=()
for each in "$store"/runtimes/* "$store"/tools/pnpm-12*; do
  copy=/opt/downloads/${each#"$store"/}
  mkdir -p "$root$copy"
  for part in "$each"/*; do binds+=("--bind-ro=$part:$copy/${part##*/}"); done
done

export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
while :; do
  status=0
  systemd-nspawn --quiet --boot --directory="$root" --machine="$name" --register=no --keep-unit --link-journal=no \
    --resolv-conf=off --timezone=off --console=passive "${binds[@]}" || status=$?
  [ "$status" = 133 ] || exit "$status"
done
