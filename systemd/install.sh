#!/usr/bin/env bash
# Installs the service from this checkout, or upgrades it: sudo systemd/install.sh
set -euo pipefail
umask 022

checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-/usr/bin/python3}
prefix=/opt/duduclaw
home=/var/lib/duduclaw

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

[ $# = 0 ] || fail "takes no arguments. It installs or upgrades the service; see docs/install.md"
[ "$(id -u)" = 0 ] || fail "run it as root: sudo $0"
[ -d /run/systemd/system ] || fail "this host does not run systemd. Use 'duduclaw run' instead"
"$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "$python must be Python 3.11 or later with venv (Debian: apt install python3-venv). PYTHON= names another"
case $("$python" -c 'import os, sys; print(os.path.realpath(sys.base_prefix))') in
/home/* | /root/*) fail "$python is installed in a home folder, which the service cannot see" ;;
esac

mkdir -p $prefix
exec 9<$prefix
flock --nonblock 9 || fail "another installation is under way"

# Each release has a folder of its own, so the one that is running is never changed under its feet.
release=$(mktemp -d "$prefix/release-$(date -u +%Y%m%dT%H%M%SZ)-XXX")
chmod 755 "$release"
source=$(mktemp -d)
trap 'rm -rf "$source"; [ "$(readlink $prefix/current)" = "$release" ] || rm -rf "$release"' EXIT

echo "Building $release"
# From a copy: a build would leave root's files in the checkout.
tar -C "$checkout" --exclude=__pycache__ -c pyproject.toml README.md cli simulator supervisor gateway workers ingress |
    tar -C "$source" -x
"$python" -m venv "$release"
"$release/bin/pip" install --quiet --disable-pip-version-check -c "$checkout/constraints.txt" "${source}[postgres]" ||
    fail "the build failed, and nothing was changed. The cause is in pip's output above"
"$release/bin/python" -I -c 'import supervisor.service'

install -D -m 644 "$checkout/systemd/sysusers.conf" /etc/sysusers.d/duduclaw.conf
systemd-sysusers duduclaw.conf
install -d -o duduclaw -g duduclaw -m 700 $home $home-user

# Old settings that the new release cannot read would keep it from starting, with the old one stopped.
if [ -e $home/config.toml ] && systemctl is-active --quiet duduclaw.service; then
    (cd / && runuser -u duduclaw -- "$release/bin/python" -I -c '
import pathlib, sys
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.config.settings import Settings
try:
    Settings(Home(pathlib.Path(sys.argv[1]))).latest().config
except Refused as error:
    sys.exit(str(error))' $home) || fail "the service was left as it is. Mend that and run this again"
fi

install -m 644 "$checkout"/systemd/duduclaw{.service,.socket,-edge.service} /etc/systemd/system/
install -D -m 755 "$checkout/systemd/duduclaw" /usr/local/bin/duduclaw
# The link must not reach the disk before what it points to.
sync --file-system "$release"
ln -sfn "$release" $prefix/next
mv -T $prefix/next $prefix/current
systemctl daemon-reload
systemctl enable --quiet duduclaw.service

if [ -e $home/config.toml ]; then
    echo "Restarting: running turns finish first, and webhooks wait on the socket"
    systemctl restart duduclaw.service || fail "the service did not start: journalctl -u duduclaw -p warning -e"
    next="sudo duduclaw doctor"
else
    next="sudo duduclaw init && sudo systemctl start duduclaw"
fi
find $prefix -maxdepth 1 -name 'release-*' ! -path "$release" -exec rm -rf {} +

command -v bwrap >/dev/null || echo "Employees with tools need the sandbox: install the package bubblewrap"
echo "Installed $("$release/bin/duduclaw" --version). Next: $next"
