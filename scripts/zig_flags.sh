#!/bin/bash
# zig_flags.sh COMMAND...: runs a compile command for Apple silicon, with g++'s processor flags in zig's words.
command=()
for word in "$@"; do
  case $word in
    -mtune=*) ;;
    -march=armv8*+*) features=+${word#*+} && command+=("-mcpu=apple_m1${features/+fp16/+fullfp16}") ;;
    *) command+=("$word") ;;
  esac
done
exec "${command[@]}"
