#!/bin/sh
# An MCP server on STDIO that answers each request with a file, byte for byte.
#   canned.sh FOLDER
# The file is named for the method, with `_` for `/`, or else `other`. `@ID@` in it stands for the request's id.
while IFS= read -r line; do
  id=$(printf '%s\n' "$line" | sed -n -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  method=$(printf '%s\n' "$line" | sed -n -E 's/.*"method":"([^"]*)".*/\1/p' | tr / _)
  if [ -n "$id" ] && [ -n "$method" ]; then
    [ -f "$1/$method" ] || method=other
    # The dot keeps the line ends, or their absence, through the substitution.
    reply=$({ cat "$1/$method" && echo .; } | sed "s/@ID@/$id/g")
    printf '%s' "${reply%.}"
  fi
done
