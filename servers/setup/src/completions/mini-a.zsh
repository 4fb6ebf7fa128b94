_mini_a() {
  local -a found
  found=(${(f)"$(mini-a completions -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then
    compadd -S '' -- ${(M)found:#*=}
    compadd -- ${found:#*=}
  else
    compset -P 1 '*='
    _files
  fi
}
compdef _mini_a mini-a
