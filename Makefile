# `make help` lists the tasks. Tools are fetched into .tools, and nothing outside the checkout is touched.
TARGET := $(or $(CARGO_TARGET_DIR),target)
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PYTHON := .tools/python/bin
PROFILE ?= debug
# With --workspace the dependencies have the same features whichever programs are named, so the tasks share them.
BUILD := cargo build --locked --workspace
PLUGIN := --bin kubectl-cudafit
OPERATOR := --bin cudafit-operator
PROBE := --bin cudafit-node-probe

.PHONY: help build release tools test lint generate demo demo-down corpus bench fuzz gpu-check gpu-check-build image dist e2e
help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 18

build:
	$(BUILD)

release:
	$(BUILD) --release $(PLUGIN) $(OPERATOR) $(PROBE)

tools: ## Fetch everything that the tests need
	hack/tools.sh cluster oldest-cluster wheels helm helm4 lint promtool cuobjdump registry drivers backends pyinstaller formats

test: lint ## Run the linters and all tests
	cargo test --locked --workspace

lint: ## Run the linters, and check that generated files are fresh
	@$(MAKE) --no-print-directory -j3 tools build
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/src/bin/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	.tools/lint/bin/cargo-deny --locked check bans licenses sources
	$(PYTHON)/ruff check hack tests
	$(PYTHON)/ruff format --check hack tests
	$(PYTHON)/mypy --strict hack
	.tools/lint/bin/shellcheck hack/*.sh .ci/run tests/fixtures/driver/*.sh tests/corpus/recipes/*.sh
	.tools/lint/bin/shellcheck --shell=bash $$(find tests/corpus/images -name '*.sh')
	.tools/lint/bin/actionlint -shellcheck .tools/lint/bin/shellcheck .github/workflows/*.yaml
	.tools/helm/bin/helm lint --strict --kube-version 1.34.3 charts/cudafit
	.tools/helm4/bin/helm lint --strict --kube-version 1.30.0 charts/cudafit
	hack/generate.sh --check

generate: build ## Rewrite the definitions, the manifests, the driver's functions and the command reference
	hack/tools.sh helm drivers
	hack/generate.sh

demo: ## Show the main job on a real control plane; KEEP=1 leaves it running
	$(BUILD) $(PLUGIN) $(OPERATOR) --bin demo
	hack/tools.sh cluster wheels
	$(TARGET)/debug/demo $(if $(filter-out 0,$(KEEP)),keep)

demo-down: ## Stop a demo that was kept
	test ! -e target/demo || $(TARGET)/debug/demo down

corpus: build ## Rebuild and rescan the corpus, or the roots in ONLY, and check every row
	$(BUILD) --release $(PLUGIN)
	hack/tools.sh python
	hack/corpus.sh $(TARGET)/release/kubectl-cudafit $(ONLY)
	cargo test --locked --workspace --test verdicts -- every_row_holds whole_images

bench: release ## Measure the figures of docs/performance.md; ONLY=scan, link, python or cluster
	$(BUILD) --release --bin bench
	hack/tools.sh cluster cuobjdump igzip registry
	$(PYTHON)/python hack/environment.py torch-2.5.1 target/corpus/torch-2.5.1
	$(if $(filter python,$(or $(ONLY),python)),$(MAKE) target/bench/vllm/index.json)
	$(TARGET)/release/bench $(ONLY)

target/bench/vllm/index.json:
	hack/tools.sh bootstrap
	rm -rf $(@D)
	$(PYTHON)/python hack/whole.py build vllm target/corpus/image-vllm
	$(PYTHON)/python hack/whole.py pack vllm target/corpus/image-vllm $(@D) --gzip
	rm -rf target/corpus/image-vllm

fuzz: ## Fuzz each parser for a minute, or for SECONDS; needs cargo-fuzz
	for name in file layer settings inflate shell python command pod; do \
		mkdir -p fuzz/corpus/$$name && \
		cargo fuzz run --sanitizer none $$name fuzz/corpus/$$name tests/fixtures/kernels tests/corpus/images -- -max_total_time=$(or $(SECONDS),60) || exit; \
	done

gpu-check-build: ## Put all that gpu-check needs, in at most 40 MiB, into target/gpu-check
	$(BUILD) --release $(PROBE) --bin gpu-check
	hack/gpu-check.sh $(TARGET)/release target/gpu-check 40

# Only a machine with no cargo takes the build as it was carried there.
gpu-check: $(if $(shell command -v cargo),gpu-check-build) ## Compare the probe and the verdicts with this machine's GPU, and with the interpreters in PYTHONS
	@test -x target/gpu-check/gpu-check || { echo "There is no cargo here. Run make gpu-check-build elsewhere, and copy its target/gpu-check." >&2; exit 2; }
	target/gpu-check/gpu-check target/gpu-check/kernels --output target/gpu-check.json $(addprefix --python ,$(PYTHONS))

image: ## Build the OCI layout target/image; with IMAGE=NAME:TAG also push it
	$(BUILD) --release $(OPERATOR) $(PROBE)
	rm -rf target/image
	python3 hack/image.py $(TARGET)/release target/image
	$(if $(IMAGE),hack/tools.sh cluster && .tools/cluster/bin/crane push target/image $(IMAGE))

# As `cargo install` builds it, with no feature that only the operator needs.
dist: ## Pack the plugin and its krew manifest into target/dist, for download from URL
	cargo build --locked --release --package kubectl-cudafit
	hack/dist.sh target/dist $(VERSION) $(or $(URL),.) $(TARGET)/release/kubectl-cudafit

e2e: ## Install, upgrade and remove the chart under a real kubelet; needs root and Debian
	$(BUILD) $(if $(filter release,$(PROFILE)),--release) $(PLUGIN) $(OPERATOR) $(PROBE) --bin e2e
	hack/tools.sh cluster helm helm4 kubelet releases
	rm -rf target/e2e-image
	python3 hack/image.py $(TARGET)/$(PROFILE) target/e2e-image
	hack/e2e.sh $(TARGET)/$(PROFILE)/e2e target/e2e-image
