#!/usr/bin/env bash
# Usage: isolated.sh COMMAND...
# Runs COMMAND in the current folder with an empty environment, a throwaway home and /tmp, and no
# network but loopback. Whatever it starts ends with it.
set -euo pipefail

SYSTEM_PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin

fail() {
    echo "isolated.sh: $*" >&2
    exit 2
}

# Codex and OpenClaw use fixed names in /tmp whatever $TMPDIR says, so each run needs its own.
replace_tmp_but_keep() (
    cd /tmp
    mount -t tmpfs tmpfs /tmp
    for path; do
        if [[ $path =~ ^/tmp/([^/]+)/ && ! -e ${BASH_REMATCH[0]} ]]; then
            mkdir "${BASH_REMATCH[0]}"
            mount --no-canonicalize --rbind "./${BASH_REMATCH[1]}" "${BASH_REMATCH[0]}"
        fi
    done
)

# OpenClaw's gateway looks this name up when it starts, and has no setting against that.
pin_outside_host() {
    echo "127.0.0.1 localhost clawhub.ai" >/tmp/hosts
    mount --bind /tmp/hosts /etc/hosts
}

# This shell stays as process 1, where it reaps the orphans that COMMAND leaves.
run_inside() {
    local checkout=$1
    shift
    ip link set lo up
    mapfile -t needed < <(realpath -m "$checkout"/.agents/bin{,/node} "$1")
    replace_tmp_but_keep "$PWD/" "$checkout/" "$1" "${needed[@]}"
    pin_outside_host
    mkdir "$HOME"
    "$@"
    exit
}

(($#)) || fail "give a command, such as: .venv/bin/python -m pytest tests/agents"
for tool in unshare setpriv ip mount; do
    PATH=$SYSTEM_PATH command -v "$tool" >/dev/null ||
        fail "$tool is missing. Install util-linux and iproute2."
done

namespaces=(--net --pid --mount --mount-proc --fork --kill-child)
((EUID == 0)) || namespaces+=(--map-root-user)
PATH=$SYSTEM_PATH unshare "${namespaces[@]}" true ||
    fail "cannot create namespaces. Run as root, or allow unprivileged user namespaces."

checkout=$(realpath "$(dirname "$0")/../..")
functions=$(declare -f replace_tmp_but_keep pin_outside_host run_inside)

# With --pdeathsig the namespaces end even when this script is killed.
env -i PATH="$SYSTEM_PATH" HOME=/tmp/throwaway-home LANG=C.UTF-8 COLD_STARTS=1 \
    setpriv --pdeathsig KILL unshare "${namespaces[@]}" \
    bash -euc "$functions; run_inside \"\$@\"" isolated.sh "$checkout" "$@"
