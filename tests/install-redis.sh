#!/bin/sh
# Installs redis-server if it is missing and that can be done without a password.
have() { command -v "$1" >/dev/null 2>&1; }

if have redis-server || have valkey-server; then exit 0; fi

as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo -n"
if have apt-get && $as_root true 2>/dev/null; then
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq redis-server >/dev/null
elif have dnf && $as_root true 2>/dev/null; then
    $as_root dnf install -y -q redis
elif have brew; then
    brew install redis
fi

have redis-server || have valkey-server ||
    echo "redis-server is not installed, and installing it needs a password. The tests that need it will be skipped, and listed below." >&2
