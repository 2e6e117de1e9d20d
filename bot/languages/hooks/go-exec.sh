#!/bin/sh
# `go` starts each program through this. A test gets the variables as the repository set them,
# and is told which tests are selected.
case $1 in *.test)
  for name in $(env | sed -n 's/^COUNTERSIGN_ADDED_\([A-Z_]*\)=.*/\1/p'); do
    eval "value=\${$name:-} added=\$COUNTERSIGN_ADDED_$name"
    case $value in *"$added"*) value=${value%%"$added"*}${value#*"$added"} ;; esac
    if [ -n "$value" ]; then export "$name=$value"; else unset "$name"; fi
    unset "COUNTERSIGN_ADDED_$name"
  done
  only=$(sed -n 's/^[^:]*::\([^/]*\).*/\1/p' "${0%/*}/only" | paste -sd '|' -)
  [ -z "$only" ] || set -- "$@" "-test.run=^($only)\$"
esac
exec "$@"
