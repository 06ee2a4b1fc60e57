#!/bin/sh
# Installs the pinned harnesses into a directory, unless they are there already.
set -eu
packages='@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0
@agentclientprotocol/claude-agent-acp@0.117.1 @agentclientprotocol/codex-acp@2.14.1 acpx@0.19.1'

mkdir -p "$1"
dir=$(cd "$1" && pwd)
PATH=$dir/node/bin:$PATH
if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
	if ! command -v micromamba >/dev/null; then
		echo "the harnesses need Node 22 or later: install it, or micromamba to have it fetched" >&2
		exit 1
	fi
	micromamba create -q -y -p "$dir/node" -c conda-forge nodejs=22
	hash -r
fi
[ "$(cat "$dir/installed" 2>/dev/null)" != "$packages" ] || exit 0

# shellcheck disable=SC2086 # one word for each package
npm install --prefix "$dir" --no-package-lock --no-audit --no-fund --ignore-scripts --save-exact $packages
# The one install script that is needed: it puts Claude Code's native program in place.
node "$dir/node_modules/@anthropic-ai/claude-code/install.cjs"
echo "$packages" >"$dir/installed"
