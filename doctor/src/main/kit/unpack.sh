#!/bin/sh
# The head of the kit's first part. An archive follows it.
set -eu
parts=$(dirname "$(readlink -f "$0")")
kit=$(mktemp -d)
trap 'rm -rf "$kit"' EXIT
tail -n "+$(awk '$0 == "exit" { print NR + 1; exit }' "$0")" "$0" | tar -xzf - -C "$kit"
bash "$kit/run.sh" "$parts" "$@"
exit
