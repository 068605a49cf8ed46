# labelseal runs this, in bash or zsh, before each sandboxed command. It is given the workspace and the conversation.
labelseal_setup() {
	local own="$1/@SCRATCH@" name root rest ignored=
	if [ ! -d "$own/tmp" ]; then
		command mkdir -p "$own/tmp" "$own/cache" 2>/dev/null || return 0
		echo '*' >|"$own/.gitignore"
		echo '{}' >|"$own/package.json" # so that a temporary script does not take the project's module type
		for name in @DOWNLOADS@; do
			[ ! -d "$HOME/.cache/$name" ] || command ln -sn "$HOME/.cache/$name" "$own/cache/$name" 2>/dev/null
		done
	fi
	export TMPDIR="$own/tmp" TMPPREFIX="$own/tmp/zsh" XDG_CACHE_HOME="$own/cache" GOCACHE="$own/cache/go-build" \
		npm_config_cache="$own/cache/npm" UV_CACHE_DIR="$own/cache/uv" PIP_CACHE_DIR="$own/cache/pip" \
		CCACHE_DIR="$own/cache/ccache" GIT_CEILING_DIRECTORIES="$own"

	# Our stand-in for gh has a process outside the sandbox read the forge.
	if name=$own/@GH_FOLDER@ && command -v gh >/dev/null; then
		[ -x "$name/gh" ] || { command mkdir -p "$name" && rest=$(command mktemp "$name/XXXXXX") &&
			printf %s @GH@ >|"$rest" && command chmod +x "$rest" && command mv -f "$rest" "$name/gh"; }
		export PATH="$name:$PATH" LABELSEAL_CONVERSATION="$2"
	fi

	# Git must pass over what the sandbox mounts to shield a path: a device, an empty file or a new file system.
	[ -r /proc/self/mountinfo ] || return 0
	while read -r rest rest rest root name rest; do
		name=${name//\\040/ }
		case $name in "$1"/*)
			if [[ -c $name || ( -f $name && ! -s $name ) || ( $root = / && $rest = *' - tmpfs '* ) ]]; then
				name=${name#"$1"}
				ignored=$ignored${name//\[/\\[}$'\n'
			fi
		esac
	done </proc/self/mountinfo
	name=$(command git config --path core.excludesFile 2>/dev/null) || name=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
	[ "$name" != "$own/ignored" ] || return 0
	[ ! -r "$name" ] || ignored=$(<"$name")$'\n'$ignored
	name=$own/ignored
	[ -f "$name" ] && [ "$(<"$name")"$'\n' = "$ignored" ] || printf %s "$ignored" >|"$name"
	rest="'\\''"
	name=${name//\'/$rest}
	export GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }'core.excludesFile=$name'"
}
