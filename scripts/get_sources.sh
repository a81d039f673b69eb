#!/usr/bin/env bash
# get_sources.sh DIR: unpacks Debian's sources of the libraries that a build for another system compiles itself.
set -euo pipefail

readonly libraries=(libwebp libzip tiff yaml-cpp zlib)

folder=$(realpath -m "$1")
missing=()
for library in "${libraries[@]}"; do [[ -d $folder/$library ]] || missing+=("$library"); done
((${#missing[@]} > 0)) || exit 0
if ! command -v apt-get >/dev/null; then
  echo "error: this is not Debian. Unpack the sources of ${libraries[*]} in a folder, and name it in PLUMB_SOURCES." >&2
  exit 1
fi

mkdir -p "$folder"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial"
# The machine's own mirrors, without a change to its settings.
# shellcheck disable=SC2016
apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Identifier: Packages' |
  grep -F " $(. /etc/os-release && echo "$VERSION_CODENAME") " | sort -u >"$work/sources.list"
apt=(apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State::lists="$work/lists"
  -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
cd "$work"
"${apt[@]}" source "${missing[@]}" >/dev/null
for library in "${missing[@]}"; do mv -T "$library"-*/ "$folder/$library"; done
