#!/bin/sh
# Rewrites the last table of docs/c-api.md from cmd/libtensorflow/unbuilt.c.
set -eu
cd "$(dirname "$0")/.."
page=docs/c-api.md
{
  sed '/^| Group | Not built |$/q' "$page"
  echo '|---|---|'
  awk '
    function flush() { if (names) print "| " group " |" names " |"; names = "" }
    /^\/\/ [a-z_]+$/ { flush(); group = $2 }
    /^UNBUILT/ && match($0, /TFE?_[A-Za-z0-9_]+/) { names = names " `" substr($0, RSTART, RLENGTH) "`" }
    END { flush() }
  ' cmd/libtensorflow/unbuilt.c
} >"$page.new"
mv "$page.new" "$page"
