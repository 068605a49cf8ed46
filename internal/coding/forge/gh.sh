#!/bin/sh
# labelseal's stand-in for gh in a sandbox. It leaves its arguments in a file, and a process outside answers there.
fail() {
	echo "gh: $1. Commands have no network, so this one needs to run outside the sandbox." >&2
	exit 1
}
real() {
	PATH=${PATH#*"${0%/*}:"}
	exec gh "$@"
}
case " $* " in " --version " | " help "* | *" --help ") real "$@" ;; esac

mailbox=${0%/*/*}/gh-requests
mkdir -p "$mailbox" && file=$(mktemp "$mailbox/$LABELSEAL_CONVERSATION.XXXXXXXX") || exit
trap 'rm -f "$file"' EXIT
trap 'exit 130' HUP INT PIPE TERM

branch=$(git symbolic-ref --quiet --short HEAD 2>/dev/null)
merge=$(git config "branch.$branch.merge" 2>/dev/null)
case $merge in refs/pull/*) branch=$merge ;; esac
{
	printf '%-31s\n' "labelseal-gh $(($# + 2))"
	printf '%s\0' "$branch" "$(git ls-remote --get-url 2>/dev/null)" "$@"
} >"$file"

waited=0
while read -r state code lines <"$file" || exit; [ "$state" != answered ]; do
	waited=$((waited + 1))
	if [ "$state" != taken ] && [ $waited = 200 ]; then
		# A user may have opened the sandbox to the forge, and let a token in.
		[ -z "${GH_TOKEN-}${GITHUB_TOKEN-}" ] || { rm -f "$file" && real "$@"; }
		fail 'nothing reads the forge for this command; "envelope-tool hook doctor" and "hook forge" tell the user why'
	fi
	[ $waited -lt 20000 ] || fail 'no answer came'
	sleep 0.05
done
tail -n "+$((lines + 2))" "$file"
[ "$lines" = 0 ] || sed -n "2,$((lines + 1))p" "$file" >&2
exit "$code"
