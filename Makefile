# make run [PROMPT="…"] [YES=1]   set up, build, offer a model, and open chat or answer the prompt
# make test                       every test that needs no model
# make test-live                  the tests that need a real model or the package registries
# make eval [MODEL=name] [HALF=tune|held-out]   everyday chores for a real model
# make review [MODEL=name] [HALF=tune|held-out] how well a model approves commands for you
# make lint | bench | classifier | fuzz

WISP := $(or $(CARGO_TARGET_DIR),target)/release/wisp
SERVERS := $(abspath $(or $(CARGO_TARGET_DIR),target)/servers)
WITH_SERVERS := PATH="$$PATH:$(SERVERS)/ollama/bin:$(SERVERS)/llama.cpp/bin"
CONSENT := $(if $(filter 1,$(YES)),--yes)

# The prompt reaches wisp through the environment, so that neither make nor the shell reads it. Only the command
# line sets it: some shells export a PROMPT of their own.
export WISP_PROMPT := $(if $(filter command line,$(origin PROMPT)),$(value PROMPT))
unexport PROMPT

.PHONY: run build test test-live servers eval review lint bench classifier fuzz

run: build
	@$(WISP) models pull $(CONSENT) >&2
	@if [ -n "$$WISP_PROMPT" ]; then $(WISP) respond -- "$$WISP_PROMPT"; else $(WISP) chat; fi

build:
	@scripts/packages.sh build $(CONSENT)
	cargo build --locked --release

test:
	@scripts/packages.sh test $(CONSENT)
	cargo test --locked --workspace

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

eval: build
	cargo run --locked --release --example eval -- "$(or $(MODEL),system)" $(or $(HALF),all)

review: build
	cargo run --locked --release --example review -- $(dir $(WISP)) "$(or $(MODEL),system)" $(HALF)

lint:
	cargo fmt --all --check
	rustfmt --edition 2024 --check daemon/gate/fuzz/line.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings

# With MODEL=path/to/file.gguf it measures the engine too, beside a bare loop and Ollama.
bench: build $(if $(MODEL),servers)
	cargo run --locked --release --example ratios
	$(if $(MODEL),cargo run --locked --release --example decode -- $(dir $(WISP))wisp-engine "$(MODEL)")
	$(if $(MODEL),$(WITH_SERVERS) cargo run --locked --release --example beside_ollama -- "$(MODEL)")

classifier:
	cargo run --locked -p wisp-gate --example train

# Needs cargo-fuzz.
fuzz:
	cd daemon/gate && RUSTC_BOOTSTRAP=1 cargo fuzz run --sanitizer none line -- \
		-max_total_time=$(or $(SECONDS),600) -max_len=4096 -timeout=5 -dict=fuzz/shell.dict
