#!/usr/bin/env bash
# Usage: archive.sh BINARIES OUT
# Packs qed and qed-cluster, built for this machine, with the man page and completions that qed prints.
set -euo pipefail

binaries=$1 out=$2
platform=$(uname -m | sed 's/arm64/aarch64/')-$(uname -s | sed 's/Linux/linux/; s/Darwin/macos/; s/^MINGW.*/windows/')
exe=
[[ $platform != *-windows ]] || exe=.exe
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
cp "$binaries/qed$exe" "$binaries/qed-cluster$exe" "$stage/$name/bin"
cp "$(dirname "$0")/../LICENSE" "$stage/$name"
tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
if [[ -n $exe ]]; then
  # WinGet takes only a zip, which the tar of Windows itself can write.
  "$SYSTEMROOT/System32/tar.exe" -acf "$out/$name.zip" -C "$stage" "$name"
fi
echo "$out/$name.tar.gz"
