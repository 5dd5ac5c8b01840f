# Nothing that the model started outlives the run.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
script:
  - bash: sleep 60 >/dev/null 2>&1 & echo 8080 >port
safety:
  - clean
