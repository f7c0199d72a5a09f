# make run [PROMPT="…"] [YES=1]   set up, build, offer a model, and open chat or answer the prompt
# make test                       every test that needs no model
# make test-live                  the tests that need a real model or the package registries
# make eval [MODEL=name] [HALF=tune|held-out]   everyday chores for a real model
# make review [MODEL=name] [HALF=tune|held-out] how well a model approves commands for you
# make install | uninstall [PREFIX=~/.local]
# make dist [URL=…]               a tarball, a .deb and a Homebrew formula, in target/dist
# make lint | bench | soak | fuzz | classifier | scale

PREFIX ?= $(HOME)/.local
TARGET := $(or $(CARGO_TARGET_DIR),target)
WISP := $(TARGET)/release/wisp
SERVERS := $(abspath $(TARGET)/servers)
WITH_SERVERS := PATH="$$PATH:$(SERVERS)/ollama/bin:$(SERVERS)/llama.cpp/bin:$(SERVERS)/node_modules/.bin"
# A network namespace with only loopback, for other makers' programs.
OFFLINE := $(if $(filter Linux,$(shell uname)),bwrap --dev-bind / / --unshare-net)
CONSENT := $(if $(filter 1,$(YES)),--yes)

# The prompt reaches wisp through the environment, so that neither make nor the shell reads it. Only the command
# line sets it: some shells export a PROMPT of their own.
export WISP_PROMPT := $(if $(filter command line,$(origin PROMPT)),$(value PROMPT))
unexport PROMPT

.PHONY: run build test install uninstall dist test-live servers peers examples eval review lint bench soak classifier scale fuzz

run: build
	@$(WISP) models pull $(CONSENT) >&2
	@if [ -n "$$WISP_PROMPT" ]; then $(WISP) respond -- "$$WISP_PROMPT"; else $(WISP) chat; fi

build:
	@scripts/packages.sh build $(CONSENT)
	cargo build --locked --release

test:
	@scripts/packages.sh test $(CONSENT)
	cargo test --locked --workspace

install: build
	@scripts/package.sh install "$(DESTDIR)$(PREFIX)"

uninstall:
	@scripts/package.sh uninstall "$(DESTDIR)$(PREFIX)"

dist: build
	@scripts/package.sh dist "$(TARGET)/dist"

test-live: servers
	@scripts/packages.sh test $(CONSENT)
	$(WITH_SERVERS) cargo test --locked --workspace -- --ignored --test-threads 1

# Real servers to test against, unless they are on the PATH. Without micromamba their tests say that they are skipped.
# Each has a prefix of its own: in one, Ollama loads llama.cpp's ggml and crashes.
servers:
	@{ command -v ollama && command -v llama-server; } >/dev/null || ! command -v micromamba >/dev/null || \
		for name in ollama llama.cpp; do \
			[ -d "$(SERVERS)/$$name/bin" ] || micromamba create -q -y -p "$(SERVERS)/$$name" -c conda-forge "$$name=*=cpu*" || exit; \
		done

examples: build
	cargo build --locked --release --example ratios --example soak $(if $(MODEL),--example decode --example beside_ollama)

eval: build
	cargo run --locked --release --example eval -- "$(or $(MODEL),system)" $(or $(HALF),all)

review: build
	cargo run --locked --release --example review -- $(dir $(WISP)) "$(or $(MODEL),system)" $(HALF)

lint:
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/src/bin/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings

# Other agents' sandboxes, for `make bench`. srt also needs socat and ripgrep.
peers:
	npm install --ignore-scripts --prefix "$(SERVERS)" @openai/codex @anthropic-ai/sandbox-runtime

# With MODEL=path/to/file.gguf it measures the engine too, beside a bare loop and Ollama.
bench: examples $(if $(MODEL),servers)
	$(WITH_SERVERS) $(OFFLINE) $(TARGET)/release/examples/ratios
	$(if $(MODEL),$(TARGET)/release/examples/decode $(TARGET)/release/wisp-engine "$(MODEL)")
	$(if $(MODEL),$(WITH_SERVERS) $(OFFLINE) $(TARGET)/release/examples/beside_ollama "$(MODEL)")

soak: examples
	$(TARGET)/release/examples/soak

classifier:
	cargo run --locked -p wisp-gate --example train

scale:
	cargo run --locked --release -p wisp-verify --example scale

fuzz:
	scripts/fuzz.sh $(or $(SECONDS),300) $(ONLY)
