#!/bin/sh
# Prints the licences of all that a build with the tags in $1 contains, and fails if
# one has none.
set -eu

section() {
	printf '\n================================================================\n%s\n\n' "$1"
	shift
	cat "$@"
}

echo "Freshet contains the following. The source of each Go module is at its path."
echo "Country outlines are from Natural Earth, and in the public domain."
section "Go $(go env GOVERSION)" "$(go env GOROOT)/LICENSE"

modules=$(go list -deps -tags "$1" -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' .)
echo "$modules" | sort -u | while read -r path version dir; do
	text=$(find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +)
	[ -n "$text" ] || { echo "$path has no licence file" >&2 && exit 1; }
	echo "$text" | section "$path $version"
done

for file in static/lib/LICENSE-*.txt; do
	name=${file#*LICENSE-}
	[ ! -f "$file" ] || section "${name%.txt}" "$file"
done
[ -z "$1" ] || section libdeflate "${LIBDEFLATE_LICENCE:-/usr/share/doc/libdeflate-dev/copyright}"
