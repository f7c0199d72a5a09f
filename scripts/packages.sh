#!/bin/sh
# Installs the system packages that building (or testing) wisp needs, after saying which.
# Usage: packages.sh build|test [--yes]
set -eu

purpose=$1
consent=${2:-}
missing=

has() { command -v "$1" >/dev/null 2>&1; }
need() { has "$1" || missing="$missing $2"; }
fail() { echo "$1" >&2; exit 1; }

has cargo || fail "Rust is missing: install it from https://rustup.rs and run this again."

if [ "$(uname)" = Darwin ]; then
    xcode-select -p >/dev/null 2>&1 || fail "Apple's compilers are missing: run xcode-select --install, then this again."
    need cmake cmake
else
    need c++ build-essential
    need cmake cmake
    need bwrap bubblewrap
    [ -e /etc/ssl/certs/ca-certificates.crt ] || [ -d /etc/pki ] || missing="$missing ca-certificates"
    # bindgen needs libclang and its own headers.
    find /usr/lib /usr/lib64 -maxdepth 6 -path '*/clang/*/include/stddef.h' 2>/dev/null | grep -q . &&
        find /usr/lib /usr/lib64 -maxdepth 3 -name 'libclang.so*' 2>/dev/null | grep -q . ||
        missing="$missing libclang-dev"
    if [ "$purpose" = test ]; then
        need git git
        need curl curl
        need dash dash
        need ssh-agent openssh-client
        need npm npm
        need dunst dunst
        need gnome-keyring-daemon gnome-keyring
        need Xvfb xvfb
        need dbus-daemon dbus
        need systemd-analyze systemd
        /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
    fi
fi
[ -n "$missing" ] || exit 0

echo "These system packages are missing:$missing" >&2
if has apt-get; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    install="$sudo apt-get update && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends$missing"
elif has brew && [ "$(uname)" = Darwin ]; then
    install="brew install$missing"
else
    fail "Install them, by your system's names for them, and run this again."
fi
if [ "$consent" != --yes ] && [ -t 0 ]; then
    printf 'Install them with: %s\n[Y/n] ' "$install" >&2
    read -r answer
    case $answer in "" | [Yy]*) ;; *) fail "Nothing was installed." ;; esac
fi
sh -c "$install" >&2 || fail "They could not be installed. Run this yourself, then try again: $install"
