#!/bin/sh
# Installs the newest qed under $QED_PREFIX, or ~/.local. An archive without its published checksum installs nothing.
set -eu

fail() {
  echo "qed was not installed: $*" >&2
  exit 1
}

fetch() {
  # Only a server on this machine may be reached without TLS.
  case $releases in
    http://127.0.0.1:* | http://localhost:*) protocols='=http' ;;
    *) protocols='=https' ;;
  esac
  curl --fail --silent --show-error --location --proto "$protocols" --output "$draft/$2" "$releases/$1/$2" ||
    fail "cannot download $2"
}

# In a function, so that a download of this script that is cut short runs none of it.
main() {
  releases=${QED_RELEASES_URL:-@RELEASES@}
  prefix=${QED_PREFIX:-$HOME/.local}
  platform=$(uname -m | sed 's/arm64/aarch64/')-$(uname -s | sed 's/Linux/linux/; s/Darwin/macos/')
  mkdir -p "$prefix/bin" || fail "set QED_PREFIX to a directory that you can write to"
  # Beside its destination, so that the move is one step and a running qed is not disturbed.
  draft=$(mktemp -d "$prefix/bin/.qed-XXXXXX") || fail "set QED_PREFIX to a directory that you can write to"
  trap 'rm -rf "$draft"' EXIT

  fetch latest/download SHA256SUMS
  line=$(grep -m 1 -E "^[0-9a-f]{64}  qed-[0-9A-Za-z.+-]+-$platform\.tar\.gz$" "$draft/SHA256SUMS") ||
    fail "the newest release has no archive for $platform"
  archive=${line##* }
  version=${archive#qed-}
  version=${version%"-$platform.tar.gz"}
  fetch "download/v$version" "$archive"
  sum=$(sha256sum <"$draft/$archive" 2>/dev/null || shasum -a 256 <"$draft/$archive")
  [ "${sum%% *}" = "${line%% *}" ] || fail "$archive does not have its published checksum"

  tar -xzf "$draft/$archive" -C "$draft" --strip-components 1 --no-same-owner
  "$draft/bin/qed" --version >/dev/null || fail "it does not run on this machine"
  cp -R "$draft/share" "$prefix"
  mv -f "$draft/bin/qed-cluster" "$draft/bin/qed" "$prefix/bin"
  echo "Installed qed $version in $prefix/bin"
  case :$PATH: in
    *:"$prefix/bin":*) ;;
    *) echo "That is not on your PATH. Add it in your shell's profile." ;;
  esac
}

main
