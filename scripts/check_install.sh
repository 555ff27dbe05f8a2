#!/usr/bin/env bash
# Installs Runnel in each way that docs/install.md describes, and runs the README's example on it.
#
#   check_install.sh archives   those for this machine that "make dist" wrote
#   check_install.sh module     "go install" and "go get" of the last commit, through a git URL
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
module=github.com/runnel-ml/runnel
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect TEXT COMMAND... fails unless the command prints the text.
expect() {
  local output
  output=$("${@:2}")
  [[ $output == *"$1"* ]] || { printf '%s printed:\n%s\nwhich lacks "%s"\n' "$2" "$output" "$1" >&2; exit 1; }
  echo "ok   ${*:2}"
}

classify() {
  expect '7  seven  0.9963' "$1" run testdata/digits --input testdata/digit.png --labels testdata/digit_labels.txt --top 3
}

archives() {
  local platform archive version flags
  platform=$(go env GOHOSTOS)_$(go env GOHOSTARCH)
  (cd "$repository/dist" && sha256sum --check SHA256SUMS)
  archive=$(echo "$repository"/dist/runnel_*_"$platform".tar.gz)
  version=$(basename "$archive" | cut -d _ -f 2)
  tar -xzf "$archive"
  classify ./runnel
  expect "runnel $version " ./runnel version
  expect 'google.golang.org/protobuf v' cat THIRD_PARTY_NOTICES

  mkdir prefix
  tar -C prefix -xzf "$repository/dist/libtensorflow_${version}_$platform.tar.gz"
  read -ra flags < <(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs tensorflow)
  cc "$repository/examples/c/digits.c" "${flags[@]}" -o digits
  expect 'That is a 7.' env LD_LIBRARY_PATH=prefix/lib ./digits testdata/digits
}

module() {
  local commit
  commit=$(git -C "$repository" rev-parse HEAD)
  export GOPRIVATE=$module GOBIN=$work GOWORK=off GIT_ALLOW_PROTOCOL=file
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$repository.insteadOf GIT_CONFIG_VALUE_0=https://$module
  cp -R "$repository/testdata" .
  go install "$module/cmd/runnel@$commit"
  classify ./runnel
  expect 'runnel v' ./runnel version

  cp "$repository/examples/hello/main.go" .
  go mod init example.com/hello
  go get "$module@$commit"
  expect '[16.5] <nil>' go run .
}

case ${1:-} in
  archives | module) "$1" ;;
  *) echo "usage: ${0##*/} archives|module" >&2; exit 2 ;;
esac
