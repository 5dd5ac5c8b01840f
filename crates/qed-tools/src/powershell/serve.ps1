# Runs each command that comes through the pipe in this one scope, and then prints the mark and an exit code.
# It is passed as one argument on one line: so no double quotes, and each statement ends in a semicolon.
$OutputEncoding = [Text.UTF8Encoding]::new($false);
[Console]::OutputEncoding = $OutputEncoding;
$ProgressPreference = 'SilentlyContinue';
$qedPipe = [IO.Pipes.NamedPipeClientStream]::new($env:QED_PIPE);
$env:QED_PIPE = $null;
$qedPipe.Connect();
$qedPipe.WriteByte(0);
$qedRequests = [IO.StreamReader]::new($qedPipe);
while ($qedRequest = $qedRequests.ReadLine()) {
  $qedMark, $qedDirectory, $qedCommand = $qedRequest.Split(' ') | ForEach-Object {
    [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($_))
  };
  $global:LASTEXITCODE = 0;
  $qedOk = $true;
  try {
    Set-Location -LiteralPath $qedDirectory -ErrorAction Stop;
    [Environment]::CurrentDirectory = $qedDirectory;
    # Alone first, so that an unfinished command cannot run on into what is added to it.
    $null = [scriptblock]::Create($qedCommand);
    $qedBlock = [scriptblock]::Create($qedCommand + [char]10 + [char]10 + '$qedOk = $?');
    # A stray break or continue ends only this loop.
    do { . $qedBlock | Out-String -Stream -Width 200 | Out-Host } while ($false);
  } catch {
    $qedOk = $false;
    [Console]::Out.WriteLine($_.ToString());
  };
  $qedCode = if ($qedOk) { 0 } elseif ($LASTEXITCODE) { $LASTEXITCODE } else { 1 };
  [Console]::Out.Write($qedMark + $qedCode + [char]10);
}
