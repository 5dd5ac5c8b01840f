#!/bin/sh
# Removes what install.sh put under $QED_PREFIX, or ~/.local, also when qed no longer runs. No data is touched.
set -eu

main() {
  prefix=${QED_PREFIX:-$HOME/.local}
  [ $# -eq 0 ] || { echo "This takes no arguments. 'qed /uninstall --purge' also removes qed's data." >&2 && exit 2; }
  [ -e "$prefix/bin/qed" ] || { echo "There is no qed in $prefix/bin. QED_PREFIX names another place." >&2 && exit 1; }
  for part in share/man/man1/qed.1 share/bash-completion/completions/qed share/zsh/site-functions/_qed \
    share/fish/vendor_completions.d/qed.fish bin/qed-cluster bin/qed; do
    rm -f "$prefix/$part"
  done
  echo "Removed qed from $prefix. Its data in ~/.qed is kept, and so is ~/.pi, which it shares with pi."
}

main "$@"
