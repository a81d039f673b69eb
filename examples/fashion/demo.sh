#!/usr/bin/env bash
# demo.sh PLUMB FOLDER: takes the example network through every command, and writes into FOLDER.
set -euo pipefail

plumb=$1 out=$2
here=$(dirname "$0")
source=$here/fashion_cnn.onnx
artifact=$out/fashion_cnn.plumb
pixels=(--mean 0 --std 255)
mkdir -p "$out"

show() {
  printf '\n$ plumb %s\n' "$*"
  "$plumb" "$@"
}

# A .npy file ends with its elements: here a float32 for each line of classes.txt.
likeliest_class() {
  tail -c $((4 * $(wc -l <"$here/classes.txt"))) "$1" | od -An -v -tf4 -w4 | paste - "$here/classes.txt" |
    LC_ALL=C awk '$1 > best { best = $1; name = $2 } END { printf "%s (%.1f%%)", name, 100 * best }'
}

sneaker=(-i "$here/samples/sneaker.png" "${pixels[@]}")
show info "$source"
show compile "$source" -o "$artifact"
show verify "$artifact" --against "$source" "${sneaker[@]}"
show run "$artifact" "${sneaker[@]}"
show bench "$artifact" "${sneaker[@]}"

printf '\n%-16s %s\n' image "predicted class"
for image in "$here"/samples/*.png; do
  "$plumb" run "$artifact" -i "$image" "${pixels[@]}" -o "$out/outputs/" >/dev/null
  printf '%-16s %s\n' "$(basename "$image")" "$(likeliest_class "$out/outputs/probabilities.npy")"
done
