#!/usr/bin/env bash
# fuzz.sh PLUMB BUILD SECONDS [READER...]: runs the fuzzers in BUILD for that long each.
# Corpora and findings stay in BUILD/corpus.
set -euo pipefail
shopt -s nullglob

plumb=$1 build=$2 seconds=$3
readers=${*:4}
root=$(dirname "$0")/..
corpus=$build/corpus
# A real model takes a hundred times as long to read as a small one, and has fewer kinds of node.
most_bytes=16384

# The tests' models that expand up to a limit would use all of a fuzzer's time.
is_slow() {
  timeout 0.05 "$plumb" info "$1" &>/dev/null
  (($? == 124))
}

# seed READER PATTERN: takes the small files that the tests hold, read, or wrote in pytest's latest runs.
seed() {
  mkdir -p "$corpus/$1"
  { find "$root/tests" "$root/../shared" "${TMPDIR:-/tmp}/pytest-of-$(id -un)" -follow -type f -name "$2" \
    -size "-${most_bytes}c" -print0 2>/dev/null || true; } | xargs -0r sha1sum --zero |
    while read -r -d '' hash file; do
      [[ -e $corpus/$1/$hash ]] || is_slow "$file" || install -m 644 "$file" "$corpus/$1/$hash"
    done
}

seed onnx '*.onnx'
seed caffe '*.prototxt'
seed pt2 '*.pt2'
seed tflite '*.tflite'
seed artifact '*.plumb'
seed npy '*.npy'
for model in "$root"/../shared/cases/*/model.onnx; do
  "$plumb" compile "$model" -o "$corpus/artifact/$(basename "$(dirname "$model")").plumb" >/dev/null
done
for archive in "$root"/tests/compiler/importers/torch/fixtures/*.pt2; do
  python3 -c 'import sys, zipfile; sys.stdout.buffer.write(zipfile.ZipFile(sys.argv[1]).read(sys.argv[2]))' \
    "$archive" archive/models/model.json >"$corpus/pt2/$(basename "$archive" .pt2).json"
done

for reader in ${readers:-onnx caffe pt2 tflite artifact npy}; do
  echo "fuzzing the $reader reader for $seconds s"
  log=$corpus/$reader.log
  # Instrumented, an input that runs into a limit takes a hundred times as long as the command needs to refuse it.
  if ! "$build/tests/fuzz_$reader" -max_total_time="$seconds" -timeout=120 -max_len=$((4 * most_bytes)) \
    -entropic_scale_per_exec_time=1 -artifact_prefix="$corpus/$reader-" "$corpus/$reader" 2>"$log"; then
    tail -n 60 "$log" >&2
    exit 1
  fi
  tail -n 1 "$log"
done
