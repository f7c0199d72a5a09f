#!/bin/sh
# Runs fuzz targets under libFuzzer, each from seeds that the repository already has. Findings go to target/fuzz.
# Usage: fuzz.sh SECONDS [TARGET…]
set -eu
cd "$(dirname "$0")/.."

seconds=$1
shift
host=$(rustc -vV | sed -n 's/^host: //p')
out=$PWD/target/fuzz
[ $# -gt 0 ] || set -- $(ls fuzz/src/bin | sed 's/\.rs$//')

# With --target, build scripts are not instrumented.
flags=-Cpasses=sancov-module
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    flags="$flags -Cllvm-args=-sanitizer-coverage-$option"
done
cp Cargo.lock fuzz/
RUSTFLAGS="$flags -Cllvm-args=-simplifycfg-branch-fold-threshold=0" \
    cargo build --release --manifest-path fuzz/Cargo.toml --target "$host" --target-dir "$out"

# One seed a line.
each_line() { split -l 1 -a 4 - "$corpus/seed-"; }

for target; do
    corpus=$out/corpus/$target
    mkdir -p "$corpus"
    case $target in
        line) cut -f 2 daemon/gate/data/train/*.tsv | each_line ;;
        stream) cp daemon/models/tests/*.txt "$corpus" ;;
        journal) cat tests/homes/*/home/logs/*.jsonl | split -l 2 - "$corpus/seed-" ;;
        git_index) for version in 2 4; do
            GIT_INDEX_FILE=$corpus/seed-$version GIT_INDEX_VERSION=$version git add fuzz/src
        done ;;
        *) while IFS= read -r seed; do
            printf '%b' "$seed" >"$corpus/seed-$(printf %s "$seed" | cksum | cut -d ' ' -f 1)"
        done <"fuzz/seeds/$target.txt" ;;
    esac
    words=$([ ! -e "fuzz/seeds/$target.dict" ] || echo "-dict=fuzz/seeds/$target.dict")
    "$out/$host/release/$target" -max_total_time="$seconds" -max_len=4096 -timeout=5 -rss_limit_mb=1024 \
        -artifact_prefix="$out/$target-" $words "$corpus" >"$out/$target.log" 2>&1 ||
        { tail -n 25 "$out/$target.log"; failed="${failed:-} $target"; }
    echo "$target: $(tail -n 1 "$out/$target.log")"
done
[ -z "${failed:-}" ] || { echo "findings in:$failed" >&2; exit 1; }
