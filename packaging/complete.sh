#!/usr/bin/env bash
# Usage: complete.sh DIRECTORY
# Beside one version's archives, writes the rest of a release: scripts, manifests and SHA256SUMS.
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

name=qed-$version-x86_64-windows
for_windows=()
if [[ -f $name.zip ]]; then
  script=$(<"$here/install.ps1")
  echo "${script/@RELEASES@/"$releases"}" >install.ps1
  cp "$here/uninstall.ps1" .
  url=$releases/download/v$version/$name.zip
  sum=$(sha256sum <"$name.zip" | cut -d' ' -f1)
  cat >qed.json <<EOF
{
  "version": "$version",
  "description": "Terminal coding agent that proves its work",
  "homepage": "${releases%/releases}",
  "license": "MIT",
  "suggest": { "Git": "git" },
  "architecture": { "64bit": { "url": "$url", "hash": "$sum", "extract_dir": "$name" } },
  "bin": ["bin/qed.exe", "bin/qed-cluster.exe"]
}
EOF
  winget() {
    printf 'PackageIdentifier: qed.qed\nPackageVersion: "%s"\n%s\nManifestType: %s\nManifestVersion: 1.6.0\n' \
      "$version" "$(cat)" "$1"
  }
  winget version >qed.qed.yaml <<<'DefaultLocale: en-US'
  winget defaultLocale >qed.qed.locale.en-US.yaml <<EOF
PackageLocale: en-US
Publisher: qed
PackageName: qed
PackageUrl: ${releases%/releases}
License: MIT
ShortDescription: Terminal coding agent that proves its work
EOF
  winget installer >qed.qed.installer.yaml <<EOF
InstallerType: zip
NestedInstallerType: portable
NestedInstallerFiles:
  - RelativeFilePath: $name/bin/qed.exe
  - RelativeFilePath: $name/bin/qed-cluster.exe
Dependencies:
  PackageDependencies:
    - PackageIdentifier: Git.Git
Installers:
  - Architecture: x64
    InstallerUrl: $url
    InstallerSha256: $sum
EOF
  for_windows=("$name.zip" install.ps1 uninstall.ps1 qed.json qed.qed.*yaml)
fi
sha256sum "${archives[@]}" install.sh uninstall.sh qed.rb "${for_windows[@]}" >SHA256SUMS
