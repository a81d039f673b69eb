#!/usr/bin/env bash
# Installs the emulator of the Arm cycle model in .cache/bench-arm.
set -euo pipefail

readonly qemu_version=10.2

repository=$(realpath "$(dirname "$0")/../..")
cache=$repository/.cache/bench-arm

# Debian's qemu is too old: ONNX Runtime and LiteRT crash on it.
if [[ ! -x $cache/qemu/bin/qemu-execve-aarch64 ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "error: micromamba is needed, to install conda-forge's qemu $qemu_version. Put it on the path and try again." >&2
    exit 1
  fi
  echo "installing qemu in $cache" >&2
  micromamba create --quiet --yes --prefix "$cache/qemu" --override-channels --channel conda-forge \
    "qemu-execve-aarch64=$qemu_version"
fi
