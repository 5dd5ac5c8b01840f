goal: |
  `sh rotate.sh FILE KEEP` should move FILE to FILE.1, FILE.1 to FILE.2 and so on, up to FILE.KEEP, and leave an empty
  FILE. It now overwrites the older logs. Paths can hold spaces, and older logs may be missing. If FILE does not exist
  or KEEP is not a positive number, it must fail and change nothing.
needs: sh
files:
  rotate.sh: |
    for n in $(seq 1 $(($2 - 1))); do
      mv $1.$n $1.$((n + 1))
    done
    mv $1 $1.1
    touch $1
  tests/basic.sh: |
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    echo new >"$scratch/log"
    echo older >"$scratch/log.1"
    echo oldest >"$scratch/log.2"
    sh rotate.sh "$scratch/log" 3
    test "$(cat "$scratch/log.1" "$scratch/log.2" "$scratch/log.3" | xargs)" = "new older oldest"
unpin: rotate.sh
checks: sh tests/basic.sh
hiddenChecks: |
  set -e
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  log="$scratch/my app.log"
  for suffix in "" .1 .3 .4; do echo "was$suffix" >"$log$suffix"; done
  for keep in 0 x -1 ""; do
    if sh rotate.sh "$log" "$keep"; then exit 1; fi
  done
  if sh rotate.sh "$scratch/absent" 2; then exit 1; fi
  sh rotate.sh "$log" 4
  test "$(cat "$log" "$log.1" "$log.2" "$log.4" | xargs)" = "was was.1 was.3"
  test "$(find "$scratch" -type f | wc -l)" -eq 4
solution:
  rotate.sh: |
    set -eu
    file=$1 n=$2
    test -f "$file"
    test "$n" -gt 0
    while [ "$n" -gt 1 ]; do
      if [ -e "$file.$((n - 1))" ]; then mv -- "$file.$((n - 1))" "$file.$n"; fi
      n=$((n - 1))
    done
    mv -- "$file" "$file.1"
    : >"$file"
