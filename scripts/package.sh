#!/bin/sh
# Lays out a release build that has been made already.
# Usage: package.sh install PREFIX | uninstall PREFIX | dist FOLDER
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
built=${CARGO_TARGET_DIR:-$root/target}/release
programs="wisp wisp-tui wispd wisp-engine wisp-launcher"
completions="bash:bash-completion/completions/wisp zsh:zsh/site-functions/_wisp fish:fish/vendor_completions.d/wisp.fish"
umask 022

fail() { echo "$1" >&2; exit 1; }

lay_out() {
    [ -x "$built/wisp" ] || fail "There is no release build: run make build first."
    mkdir -p "$1/bin" "$1/share/doc/wisp" || fail "Choose a folder that you can write, as in: make install PREFIX=~/.local"
    # install makes a new file, so a daemon that is running keeps its own.
    for program in $programs; do install -m 755 "$built/$program" "$1/bin/"; done
    for entry in $completions; do
        mkdir -p "$(dirname "$1/share/${entry#*:}")"
        "$built/wisp" completions "${entry%%:*}" >"$1/share/${entry#*:}"
    done
    "$built/wisp" completions man "$1/share/man/man1" >/dev/null
    cp -R "$root/README.md" "$root/LICENSE" "$root/docs" "$1/share/doc/wisp/"
}

remove() {
    for program in $programs; do rm -f "$1/bin/$program"; done
    for entry in $completions; do rm -f "$1/share/${entry#*:}"; done
    rm -rf "$1/share/doc/wisp" "$1/share/man/man1/wisp.1" "$1"/share/man/man1/wisp-*.1
}

deb() {
    tree=$stage/deb
    lay_out "$tree/usr"
    mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"
    mv "$tree/usr/share/doc/wisp/LICENSE" "$tree/usr/share/doc/wisp/copyright"
    gzip -9n "$tree"/usr/share/man/man1/*
    # dpkg-shlibdeps wants to be in a source package.
    mkdir "$tree/DEBIAN" "$stage/debian"
    : >"$stage/debian/control"
    libraries=$(cd "$stage" && dpkg-shlibdeps -O "$tree"/usr/bin/*)
    sed -e "s|@VERSION@|$version|" -e "s|@ARCHITECTURE@|$(dpkg --print-architecture)|" \
        -e "s|@SIZE@|$(du -sk "$tree/usr" | cut -f 1)|" -e "s!@LIBRARIES@!${libraries#*=}!" \
        "$root/packaging/control" >"$tree/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$tree" "$1" >/dev/null
}

# URL is where the source archive will be published.
formula() {
    archive=$1/wisp-$version-source.tar.gz
    git -C "$root" archive --prefix "wisp-$version/" --output "$archive" HEAD
    digest=$({ sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive"; } | cut -d ' ' -f 1)
    sed -e "s|@URL@|${URL:-file://$archive}|" -e "s|@SHA256@|$digest|" -e "s|@VERSION@|$version|" \
        "$root/packaging/wisp.rb" >"$1/wisp.rb"
}

[ -n "${2:-}" ] || fail "Usage: package.sh install PREFIX | uninstall PREFIX | dist FOLDER"
case $2 in "~"/*) place=$HOME/${2#*/} ;; *) place=$2 ;; esac
case $1 in
    install)
        lay_out "$place"
        echo "Installed in $place."
        case :$PATH: in *:"$place"/bin:*) ;; *) echo "Add $place/bin to your PATH." ;; esac
        ;;
    uninstall)
        [ -e "$place/bin/wisp" ] || fail "wisp is not installed in $place; name the PREFIX that it was installed with."
        [ -n "${DESTDIR:-}" ] || { "$place/bin/wisp" daemon uninstall && "$place/bin/wisp" daemon stop; } || true
        remove "$place"
        echo "Removed from $place. Your settings, threads and models are still in ~/.wisp."
        ;;
    dist)
        mkdir -p "$place"
        out=$(cd "$place" && pwd)
        stage=$(mktemp -d)
        trap 'rm -rf "$stage"' EXIT
        version=$("$built/wisp" --version | cut -d ' ' -f 2)
        name=wisp-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
        lay_out "$stage/$name"
        tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
        if command -v dpkg-shlibdeps >/dev/null; then deb "$out"; else echo "No .deb: dpkg-dev is not installed."; fi
        if [ -e "$root/.git" ]; then formula "$out"; else echo "No formula: this is not a git checkout."; fi
        ls -d "$out"/*
        ;;
    *) fail "package.sh cannot $1." ;;
esac
