#!/usr/bin/env bash
# Unpacks a recent Mesa from Debian sid, with all that it loads, in .cache/mesa/amd64 and .cache/mesa/arm64. Its drivers
# compile for real GPUs without one. The machine's own packages stay as they are.
set -euo pipefail

mesa=$(realpath -m "$(dirname "$0")/../.cache/mesa")
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep --max-count=1 '/debian/$')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >"$scratch/sources.list"

for architecture in amd64 arm64; do
  root=$mesa/$architecture
  [[ -f $root/installed ]] && continue
  echo "installing Mesa in $root" >&2
  state=$scratch/$architecture
  mkdir -p "$root" "$state"/{lists,archives}/partial
  touch "$state/status"
  apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
       -o "APT::Sandbox::User=$(id -un)" -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
       -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
       -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends mesa-vulkan-drivers mesa-drm-shim
  for package in "$state"/archives/*.deb; do
    dpkg --extract "$package" "$root"
  done
  touch "$root/installed"
done
