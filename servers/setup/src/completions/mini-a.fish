function __mini_a_complete
    set -l before (commandline -opc)
    set -e before[1]
    set -l typed (commandline -ct)
    mini-a completions -- $before "$typed" 2>/dev/null
end
complete -c mini-a -f -a '(__mini_a_complete)'
complete -c mini-a -n 'string match -q -- "*=*" (commandline -ct); and not count (__mini_a_complete) >/dev/null' -F
