#!/usr/bin/env bash
# Usage: archive.sh BINARIES OUT
# Packs qed and qed-cluster, built for this machine, with the man page and completions that qed prints.
set -euo pipefail

binaries=$1 out=$2
platform=$(uname -m | sed 's/arm64/aarch64/')-$(uname -s | sed 's/Linux/linux/; s/Darwin/macos/')
version=$("$binaries/qed" --version)
name=qed-${version##* }-$platform
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

print() {
  mkdir -p "$(dirname "$stage/$name/share/$2")"
  "$binaries/qed" completions "$1" >"$stage/$name/share/$2"
}

print man man/man1/qed.1
print bash bash-completion/completions/qed
print zsh zsh/site-functions/_qed
print fish fish/vendor_completions.d/qed.fish
mkdir -p "$stage/$name/bin" "$out"
cp "$binaries/qed" "$binaries/qed-cluster" "$stage/$name/bin"
cp "$(dirname "$0")/../LICENSE" "$stage/$name"
tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
echo "$out/$name.tar.gz"
