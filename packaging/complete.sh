#!/usr/bin/env bash
# Usage: complete.sh DIRECTORY
# Beside one version's archives, writes the rest of a release: the two scripts, the Homebrew formula and SHA256SUMS.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
repository=$(sed -n 's/^repository = "\(.*\)"$/\1/p' "$here/../Cargo.toml")
releases=${QED_RELEASES_URL:-${repository:+$repository/releases}}
[[ -n $releases ]] || { echo "$0: set repository in Cargo.toml" >&2 && exit 1; }
cd "$1"
archives=(qed-*.tar.gz)
version=${archives[0]#qed-}
version=${version%-*-*.tar.gz}

sources() {
  local system processor archive
  for system in linux macos; do
    compgen -G "qed-$version-*-$system.tar.gz" >/dev/null || continue
    echo "  on_$system do"
    for processor in arm:aarch64 intel:x86_64; do
      archive=qed-$version-${processor#*:}-$system.tar.gz
      [[ -f $archive ]] || continue
      printf '    on_%s do\n      url "%s"\n      sha256 "%s"\n    end\n' \
        "${processor%:*}" "$releases/download/v$version/$archive" "$(sha256sum <"$archive" | cut -d' ' -f1)"
    done
    echo "  end"
  done
}

script=$(<"$here/install.sh")
echo "${script/@RELEASES@/"$releases"}" >install.sh
cp "$here/uninstall.sh" .
cat >qed.rb <<EOF
class Qed < Formula
  desc "Terminal coding agent that proves its work"
  homepage "${releases%/releases}"
  version "$version"
  license "MIT"

$(sources)

  def install
    prefix.install "bin", "share"
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/qed --version")
  end
end
EOF
sha256sum "${archives[@]}" install.sh uninstall.sh qed.rb >SHA256SUMS
