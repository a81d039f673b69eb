#!/usr/bin/env bash
# Creates the benchmark's Python environment, or brings it up to date. Its interpreter is DIR/bin/python.
set -euo pipefail

readonly torch_version=2.13.0
readonly torchvision_version=0.28.0

if [[ $# -ne 1 || $1 == -* ]]; then
  echo "usage: bench/setup.sh DIR" >&2
  exit 2
fi
environment=$(realpath -m "$1")
requirements=$(realpath "$(dirname "$0")/../requirements")
stamp=$environment/installed.sha256

wanted=$(cat "$0" "$requirements"/{bench,optimum,test}.txt | sha256sum)
if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then
  exit 0
fi

pip_install() {
  PIP_ROOT_USER_ACTION=ignore "$environment/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

echo "installing the benchmark's environment in $environment" >&2
# conda-forge has a CPU-only PyTorch; the default Linux wheel brings gigabytes of CUDA libraries.
if command -v micromamba >/dev/null && [[ ! -f $environment/pyvenv.cfg ]]; then
  action=create
  [[ -d $environment/conda-meta ]] && action=install
  micromamba "$action" --quiet --yes --prefix "$environment" --override-channels --channel conda-forge \
    python=3.11 pip "pytorch=$torch_version=cpu*" "torchvision=$torchvision_version=cpu*"
else
  [[ -x $environment/bin/python ]] || python3 -m venv "$environment"
  pip_install "torch==$torch_version" "torchvision==$torchvision_version"
fi
pip_install --requirement "$requirements/bench.txt"
pip_install --upgrade --no-deps --target "$environment/optimum" --requirement "$requirements/optimum.txt"
echo "$wanted" >"$stamp"
