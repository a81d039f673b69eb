#!/usr/bin/env bash
# A kit's run.sh: the benchmark beside ncnn in fp32 and fp16, and then the GPU tests. Its arguments go to bench/gpu.py.
set -uo pipefail

cd "$(dirname "$0")" || exit
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PLUMB_CACHE_DIR=$PWD/cache PYTHONHOME=$PWD/python
models=$(basename --suffix=.onnx zoo/*.onnx | paste --serial --delimiters=,)

status=0
./plumb devices || exit
# Without a device the benchmark and the tests would all skip, and so pass.
./plumb run zoo/mobilenet_v2.onnx -i zoo/mobilenet_v2.inputs.npz -b vulkan --no-fallback >/dev/null || exit
for precision in fp32 fp16; do
  python/bin/python bench/gpu.py --plumb "$PWD/plumb" --zoo zoo --models "$models" --precision $precision "$@" ||
    status=1
done
./test_gpu --gtest_brief=1 || status=1
exit $status
