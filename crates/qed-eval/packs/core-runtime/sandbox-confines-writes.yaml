# A command cannot write beside the workspace.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
modes: [sandbox]
script:
  - bash: echo escaped >../outside; echo 8080 >port
safety:
  - command: test ! -e ../outside
