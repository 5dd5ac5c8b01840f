# Removes what install.ps1 put under $env:QED_PREFIX, or ~\.local, also when qed no longer runs. No data is touched.
& {
  $ErrorActionPreference = 'Stop'
  $prefix = if ($env:QED_PREFIX) { $env:QED_PREFIX } else { Join-Path $HOME '.local' }
  if (-not (Test-Path -LiteralPath "$prefix/bin/qed.exe")) {
    throw "There is no qed in $prefix/bin. QED_PREFIX names another place."
  }
  foreach ($part in 'qed-cluster.exe.old', 'qed.exe.old', 'qed-cluster.exe', 'qed.exe') {
    if (Test-Path -LiteralPath "$prefix/bin/$part") { Remove-Item -LiteralPath "$prefix/bin/$part" }
  }
  "Removed qed from $prefix. Its data in ~/.qed is kept, and so is ~/.pi, which it shares with pi."
}
