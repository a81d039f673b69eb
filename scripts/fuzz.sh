#!/usr/bin/env bash
# fuzz.sh PLUMB BUILD SECONDS: runs each fuzzer in BUILD for that long. Corpora and findings stay in BUILD/corpus.
set -euo pipefail
shopt -s nullglob

plumb=$1 build=$2 seconds=$3
root=$(dirname "$0")/..
corpus=$build/corpus
mkdir -p "$corpus"/{onnx,caffe,pt2,tflite,artifact,npy}

for model in "$root"/examples/*/*.onnx "$root"/../shared/cases/*/model.onnx; do
  name=$(basename "$(dirname "$model")")
  install -m 644 "$model" "$corpus/onnx/$name.onnx"
  "$plumb" compile "$model" -o "$corpus/artifact/$name.plumb" >/dev/null
done
for model in "$root"/../shared/models/*/*.tflite; do
  install -m 644 "$model" "$corpus/tflite/"
done
for prototxt in "$root"/../shared/models/*/*.prototxt; do
  name=$(basename "$(dirname "$prototxt")")
  install -m 644 "$prototxt" "$corpus/caffe/$name.prototxt"
done
install -m 644 "$root"/tests/fuzz/seeds/*.prototxt "$corpus/caffe"
for archive in "$root"/tests/torch/fixtures/*.pt2; do
  name=$(basename "$archive" .pt2)
  install -m 644 "$archive" "$corpus/pt2/$name.pt2"
  python3 -c 'import sys, zipfile; sys.stdout.buffer.write(zipfile.ZipFile(sys.argv[1]).read(sys.argv[2]))' \
    "$archive" archive/models/model.json >"$corpus/pt2/$name.json"
done
for inputs in "$root"/../shared/cases/*/inputs.npz; do
  name=$(basename "$(dirname "$inputs")")
  "$plumb" run "$corpus/artifact/$name.plumb" -i "$inputs" -o "$corpus/npy/$name/" >/dev/null
done
"$plumb" run "$corpus/artifact/fashion.plumb" -o "$corpus/npy/fashion/" >/dev/null

for reader in onnx caffe pt2 tflite artifact npy; do
  echo "fuzzing the $reader reader for $seconds s"
  log=$corpus/$reader.log
  if ! "$build/tests/fuzz_$reader" -max_total_time="$seconds" -timeout=20 -max_len=262144 \
    -artifact_prefix="$corpus/$reader-" "$corpus/$reader" 2>"$log"; then
    tail -n 60 "$log" >&2
    exit 1
  fi
  tail -n 2 "$log"
done
