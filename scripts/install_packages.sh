#!/usr/bin/env bash
# install_packages.sh GROUP...: installs those packages of packages.txt that the groups need and the machine lacks.
set -euo pipefail

wanted=$(awk -v groups=" $* " '!/^#/ && NF { for (i = 2; i <= NF; i++) if (index(groups, " " $i " ")) { print $1; next } }' \
  "$(dirname "$0")/packages.txt")

if ! command -v dpkg-query >/dev/null; then
  echo "note: this is not Debian, so install the equivalents of these yourself: ${wanted//$'\n'/ }" >&2
  exit 0
fi

missing=()
for package in $wanted; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

give_up() {
  echo "error: packages are missing. Install them as root, then try again:" >&2
  echo "  apt-get update && apt-get install ${missing[*]}" >&2
  exit 1
}

apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
  command -v sudo >/dev/null || give_up
  apt=(sudo "${apt[@]}")
fi
echo "installing ${missing[*]}" >&2
# One unreachable source fails the update, though the others may still have the packages.
"${apt[@]}" update || true
"${apt[@]}" install --no-install-recommends "${missing[@]}" || give_up
