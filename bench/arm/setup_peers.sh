#!/usr/bin/env bash
# setup_peers.sh PYTHON: unpacks Debian's arm64 Python and the peers' aarch64 wheels into .cache/bench-arm/root.
# PYTHON is the benchmark's own interpreter, whose pip fetches the wheels.
set -euo pipefail

if [[ $# -ne 1 || $1 == -* ]]; then
  echo "usage: bench/arm/setup_peers.sh PYTHON" >&2
  exit 2
fi
repository=$(realpath "$(dirname "$0")/../..")
requirements=$repository/requirements
root=$repository/.cache/bench-arm/root
stamp=$root/installed.sha256

wanted=$(cat "$0" "$requirements"/{bench-arm,bench,test}.txt | sha256sum)
if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then
  exit 0
fi

echo "installing the aarch64 peers in $root" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
rm -rf "$root"
mkdir -p "$root" "$scratch"/{lists,archives}/partial
touch "$scratch/status"

# With a state of its own, apt resolves the packages for arm64 and leaves this machine's alone.
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
     -o "Dir::State::Lists=$scratch/lists" -o "Dir::State::status=$scratch/status" -o "Dir::Cache=$scratch"
     -o Debug::NoLocking=true)
# One unreachable source fails the update, though the others may still have the packages.
"${apt[@]}" update || true
"${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6 libgomp1
for package in "$scratch"/archives/*.deb; do
  dpkg --extract "$package" "$root"
done

platforms=()
for glibc in {17..36}; do
  platforms+=(--platform "manylinux_2_${glibc}_aarch64")
done
PIP_ROOT_USER_ACTION=ignore "$1" -m pip install --quiet --disable-pip-version-check --target "$root/wheels" --no-deps \
  --only-binary :all: --python-version 3.11 --platform manylinux2014_aarch64 "${platforms[@]}" \
  --requirement "$requirements/bench-arm.txt"
echo "$wanted" >"$stamp"
