# shellcheck shell=bash
_mini_a() {
  # Bash's own words are split at `=`, so the line is read instead.
  local line=${COMP_LINE:0:COMP_POINT} words found
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  COMPREPLY=()
  while read -r found; do
    [[ $found == *= ]] && compopt -o nospace 2>/dev/null
    [[ $found == *=?* && $COMP_WORDBREAKS == *=* ]] && found=${found#*=}
    COMPREPLY+=("$found")
  done < <("$1" completions -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _mini_a mini-a
