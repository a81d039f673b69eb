#!/usr/bin/env bash
# install_toolchain.sh NAME...: installs compilers that Debian lacks in .cache/toolchains/NAME.
#   emscripten  for WebAssembly; Debian's is too old for its exceptions
#   manylinux   g++ for x86-64 and aarch64, with the headers of glibc 2.17 and of Python
#   zig         for macOS
set -euo pipefail

toolchains=$(realpath -m "$(dirname "$0")/../.cache/toolchains")

from_conda_forge() {
  if ! command -v micromamba >/dev/null; then
    echo "error: micromamba is needed, to install $name from conda-forge. Put it on the path and try again." >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
}

for name in "$@"; do
  folder=$toolchains/$name
  [[ -f $folder/installed ]] && continue
  echo "installing $name in $folder" >&2
  case $name in
    emscripten) from_conda_forge emscripten=4.0.9 ;;
    manylinux) from_conda_forge gxx_impl_linux-{64,aarch64}=14 sysroot_linux-{64,aarch64}=2.17 python=3.11 pip ;;
    zig) python3 -m venv "$folder" && "$folder/bin/pip" install --quiet --disable-pip-version-check ziglang==0.17.1 ;;
    *) echo "error: there is no toolchain '$name'" >&2 && exit 2 ;;
  esac
  touch "$folder/installed"
done
