# Installs the newest qed under $env:QED_PREFIX, or ~\.local. An archive without its published checksum installs nothing.
# In a block, so that a download of this script that is cut short runs none of it.
& {
  $ErrorActionPreference = 'Stop'
  $ProgressPreference = 'SilentlyContinue'
  $releases = if ($env:QED_RELEASES_URL) { $env:QED_RELEASES_URL } else { '@RELEASES@' }
  $prefix = if ($env:QED_PREFIX) { $env:QED_PREFIX } else { Join-Path $HOME '.local' }
  if (([uri]$releases).Scheme -ne 'https' -and -not ([uri]$releases).IsLoopback) {
    throw 'qed was not installed: only a server on this machine may be reached without TLS'
  }
  $bin = Join-Path $prefix 'bin'
  $draft = Join-Path $bin ".qed-$([guid]::NewGuid())"
  $null = New-Item -ItemType Directory -Force $draft
  try {
    Invoke-WebRequest -UseBasicParsing "$releases/latest/download/SHA256SUMS" -OutFile "$draft/SHA256SUMS"
    $listed = Select-String -LiteralPath "$draft/SHA256SUMS" '^([0-9a-f]{64})  (qed-([0-9A-Za-z.+-]+)-x86_64-windows)\.zip$'
    if (-not $listed) { throw 'qed was not installed: the newest release has no archive for Windows' }
    $sum, $name, $version = @($listed)[0].Matches[0].Groups[1..3].Value
    Invoke-WebRequest -UseBasicParsing "$releases/download/v$version/$name.zip" -OutFile "$draft/qed.zip"
    if ((Get-FileHash -LiteralPath "$draft/qed.zip" -Algorithm SHA256).Hash -ne $sum) {
      throw "qed was not installed: $name.zip does not have its published checksum"
    }

    Expand-Archive -LiteralPath "$draft/qed.zip" -DestinationPath $draft
    $null = & "$draft/$name/bin/qed.exe" --version
    if ($LASTEXITCODE) { throw 'qed was not installed: it does not run on this machine' }
    foreach ($program in 'qed-cluster.exe', 'qed.exe') {
      # A program that runs can be renamed, but not replaced.
      if (Test-Path -LiteralPath "$bin/$program") { Move-Item -Force -LiteralPath "$bin/$program" "$bin/$program.old" }
      Move-Item -LiteralPath "$draft/$name/bin/$program" "$bin/$program"
      Remove-Item -LiteralPath "$bin/$program.old" -ErrorAction Ignore
    }
  } finally {
    Remove-Item -Recurse -Force -LiteralPath $draft
  }
  "Installed qed $version in $bin"
  if ($env:PATH.Split([IO.Path]::PathSeparator) -notcontains $bin) { 'That is not on your PATH. Add it there.' }
}
