#!/bin/sh
# Installs clawguest. On any failure, the program that was there stays.
set -eu

usage() {
	cat <<'END'
Usage: install.sh --from SOURCE [--prefix DIR] [--sha256 HEX]

  --from SOURCE  an archive of make dist, as a path or a URL, or git+URL[#REF] to
                 build from source, which needs git and Go
  --prefix DIR   install as DIR/bin/clawguest (default /usr/local)
  --sha256 HEX   the archive's checksum (default: its line in the SHA256SUMS beside it)

An archive of clawguest-hub installs that program instead.

Example: install.sh --from dist/clawguest_0.1.0_linux_amd64.tar.gz --prefix ~/.local
END
}

fail() {
	echo "install.sh: $1" >&2
	exit "${2:-1}"
}

has() { command -v "$1" >/dev/null 2>&1; }

# fetch SOURCE FILE
fetch() {
	case $1 in
	http://* | https://*)
		if has curl; then
			curl --fail --silent --show-error --location --retry 2 --output "$2" "$1"
		elif has wget; then
			wget -q -O "$2" "$1"
		else
			fail "a URL needs curl or wget; install one, or give --from a path"
		fi
		;;
	*) cp -- "${1#file://}" "$2" ;;
	esac
}

unpack_archive() {
	has sha256sum || fail "checking the archive needs sha256sum; install coreutils"
	fetch "$from" "$work/archive" || fail "cannot get the archive; check --from"
	address=${from%%\?*}
	name=${address##*/}
	if [ -z "$wanted" ]; then
		fetch "${address%"$name"}SHA256SUMS" "$work/sums" || fail "there is no SHA256SUMS beside the archive; put it there, or give --sha256"
		wanted=$(awk -v name="$name" '{ sub(/\r$/, ""); sub(/^\*/, "", $2) } $2 == name { print $1; exit }' "$work/sums")
		[ -n "$wanted" ] || fail "SHA256SUMS does not list $name; keep the archive's name, or give --sha256"
	fi
	actual=$(sha256sum <"$work/archive")
	[ "${actual%% *}" = "$(echo "$wanted" | tr A-F a-f)" ] || fail "$name does not match its checksum; get it again"
	if tar -tzf "$work/archive" clawguest-hub >/dev/null 2>&1; then
		program=clawguest-hub
	fi
	tar -xzOf "$work/archive" "$program" >"$work/program" || fail "$name holds no $program; use an archive of make dist"
}

build_from_git() {
	[ -z "$wanted" ] || fail "--sha256 is for archives; pin a commit with git+URL#COMMIT instead" 2
	{ has git && has go; } || fail "building from source needs git and Go; install them, or give --from an archive"
	url=${from#git+}
	GIT_TERMINAL_PROMPT=0 git clone --quiet -- "${url%%#*}" "$work/source" || fail "cannot clone the source; check --from"
	case $url in
	*'#'*) git -C "$work/source" -c advice.detachedHead=false checkout --quiet "${url#*#}" -- || fail "the source has no ${url#*#}; name a branch, tag or commit" ;;
	esac
	GOWORK=off sh "$work/source/scripts/build.sh" cmd/clawguest "$work/program" || fail "the build failed; the lines above say why"
}

from='' prefix=/usr/local wanted='' program=clawguest
while [ $# -gt 0 ]; do
	case $1 in
	-h | --help) usage && exit ;;
	--from=* | --prefix=* | --sha256=*) flag=${1%%=*} value=${1#*=} && shift ;;
	--from | --prefix | --sha256) [ $# -ge 2 ] || fail "$1 needs a value; see --help" 2; flag=$1 value=$2 && shift 2 ;;
	*) fail "unknown argument $1; see --help" 2 ;;
	esac
	[ -n "$value" ] || fail "$flag needs a value; see --help" 2
	case $flag in
	--from) from=$value ;;
	--prefix) prefix=$value ;;
	--sha256) wanted=$value ;;
	esac
done
[ -n "$from" ] || fail "--from is required; see --help" 2

work=$(mktemp -d) staged=''
trap 'rm -rf "$work" ${staged:+"$staged"}' EXIT
trap 'exit 1' HUP INT TERM
case $from in
git+*) build_from_git ;;
*) unpack_archive ;;
esac

# A rename within the folder is atomic, and leaves a running program its old file.
target=$prefix/bin/$program
[ ! -d "$target" ] || fail "$target is a folder; move it away"
{ (umask 022 && mkdir -p "$prefix/bin") && staged=$(mktemp "$prefix/bin/.$program.XXXXXX") && cat "$work/program" >"$staged" && chmod 755 "$staged"; } ||
	fail "cannot write in $prefix/bin; free some space, use sudo, or give another --prefix"
installed=$("$staged" version) || fail "the program does not run here; use the archive for $(uname -m)"
mv -f "$staged" "$target"
echo "installed $installed as $target"
