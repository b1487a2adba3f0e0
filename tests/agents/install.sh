#!/usr/bin/env bash
# Installs the agent programs that these tests run into .agents/, linked from .agents/bin.
# Every link inside is relative, so the folder may be moved. None of the programs runs here.
set -euo pipefail

CODEX=@openai/codex@0.177.3
CLAUDE=@anthropic-ai/claude-code@2.1.358
OPENCLAW=openclaw@2026.9.6
NODE_MAJOR=24
NODE_OLDEST_MINOR=16

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

is_suitable_node() {
    [[ $("$1" --version 2>/dev/null) =~ ^v$NODE_MAJOR\.([0-9]+) ]] &&
        ((BASH_REMATCH[1] >= NODE_OLDEST_MINOR))
}

provide_node() {
    if is_suitable_node bin/node; then
        return
    elif is_suitable_node node; then
        # A version manager's shim would not work in the tests' empty environment.
        ln -sfn "$(node --print process.execPath)" bin/node
    else
        download_node
    fi
}

download_node() {
    local wanted=$NODE_MAJOR.$NODE_OLDEST_MINOR
    command -v micromamba >/dev/null ||
        fail "put Node $wanted or a later $NODE_MAJOR.x on PATH, or micromamba to fetch it."
    echo "Installing Node $wanted"
    rm -rf node
    micromamba create --yes --quiet --root-prefix "$PWD/cache/mamba" --prefix "$PWD/node" \
        --override-channels --channel conda-forge "nodejs=$wanted"
    ln -sfn ../node/bin/node bin/node
}

install_package() {
    local folder=$1 package=$2
    [[ $(cat "$folder/installed" 2>/dev/null) == "$package" ]] && return
    command -v npm >/dev/null || fail "npm is not on PATH. It comes with Node."
    echo "Installing $package"
    rm -rf "$folder"
    mkdir "$folder"
    npm install --prefix "$folder" --cache cache/npm --ignore-scripts --no-audit --no-fund \
        --no-update-notifier --loglevel error "$package"
    echo "$package" >"$folder/installed"
}

link_program() {
    local name=$1 program=$2
    [[ -x $program ]] || fail "$program is missing. Delete .agents/$name and try again."
    ln -sfn "../$program" "bin/$name"
}

[[ $(uname -s) == Linux ]] || fail "these tests need Linux, for its namespaces."
agents=$(dirname "$0")/../../.agents
mkdir -p "$agents/bin"
cd -P "$agents"

provide_node
PATH=$PWD/bin:$PWD/node/bin:$PATH
install_package codex "$CODEX"
install_package claude "$CLAUDE"
install_package openclaw "$OPENCLAW"
rm -rf cache

link_program codex codex/node_modules/.bin/codex
# Claude Code's own launcher is a stub until its install script has run.
link_program claude claude/node_modules/@anthropic-ai/claude-code-linux-*/claude
link_program openclaw openclaw/node_modules/.bin/openclaw
