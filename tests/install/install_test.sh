#!/usr/bin/env bash
# Uses Restitch from outside the checkout. Usage: install_test.sh prefix|package BUILD_FOLDER
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

expect() {
  local wanted=$1 output
  output=$("${@:2}")
  [[ $output == *"$wanted"* ]] || { echo "${*:2}: no '$wanted' in: $output" >&2; exit 1; }
}

completions() {
  COMP_WORDS=("$prefix/bin/restitch" "$@") COMP_CWORD=$#
  _restitch
  echo "<${COMPREPLY[*]}>"
}

if [[ $1 == package ]]; then
  command -v dpkg-shlibdeps >/dev/null || { echo "Skipped: dpkg-dev is not installed"; exit 77; }
  cpack --config "$build/CPackConfig.cmake" -B . >/dev/null
  expect libsimgrid dpkg-deb --field restitch_*.deb Depends
  if dpkg-deb --field restitch_*.deb Depends Recommends | grep -iE 'qt|mpi'; then
    echo "the command line's package needs Qt or MPI" >&2
    exit 1
  fi
  dpkg-deb --extract restitch_*.deb root
  prefix=$work/root/usr
else
  cmake --install "$build" --prefix "$work/first" >/dev/null
  prefix="$work/moved here"
  mv first "$prefix"
fi

# The walkthrough moves one 8192 x 8192 matrix of bfloat16.
expect "restitch 0." "$prefix/bin/restitch" --version
"$prefix/bin/restitch" example walkthrough >mine.yaml
expect '"needed_bytes":134217728' "$prefix/bin/restitch" run mine.yaml --json
expect "1 ok, 0 failed" "$prefix/bin/restitch" batch mine.yaml -o out

if [[ $1 == package ]]; then
  validate=("$prefix/bin/restitch" validate mine.yaml --backend cpu --json
    --set 'redistribute.tensors.weight.shape=[64, 64]')
  expect '"mismatches":0' "${validate[@]}"
  expect "restitch-hw" bash -c '! OMPI_COMM_WORLD_SIZE=2 "$@" 2>&1' - "${validate[@]}"
  for package in restitch-*.deb; do dpkg-deb --extract "$package" root; done
  expect "restitch-hw 0." "$prefix/bin/restitch-hw" --version
  if [[ -e $build/bin/restitch-mpi ]]; then
    expect '"mismatches":0' mpirun --allow-run-as-root --oversubscribe -n 2 "${validate[@]}"
  fi
  if [[ -e $build/bin/restitch-gui ]]; then
    expect libqt6 dpkg-deb --field restitch-gui_*.deb Depends
    "$prefix/bin/restitch-gui" mine.yaml --view sends --export sends.svg
    expect Bottleneck cat sends.svg
  fi
  exit 0
fi

# shellcheck disable=SC1091
source "$prefix/share/bash-completion/completions/restitch"
expect "<batch>" completions ba
expect "<--shard>" completions batch --sh
expect "<--output>" completions batch --o
expect "<walkthrough>" completions example wa
for example in walkthrough collectives/all-reduce; do
  for strategy in $("$prefix/bin/restitch" run $example --strategy '?' 2>&1 | sed 's/.*nown: //; s/,//g'); do
    expect "<$strategy" completions run --strategy "$strategy"
  done
done

cmake -S "$here/consumer" -B consumer -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build consumer --parallel 2 >/dev/null
expect "134217728 bytes in " consumer/consumer mine.yaml
for side in source target; do "$prefix/bin/restitch" layout mine.yaml --side $side -o $side.json; done
expect "rank 4 receives 33554432 bytes" consumer/stable source.json target.json
[[ ! -e $prefix/include/restitch/tensor/partition.hpp ]] || { echo "an internal header is installed" >&2; exit 1; }
