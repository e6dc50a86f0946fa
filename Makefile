# ONNX Runtime has no build for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
HOME_ASSISTANT ?= 2026.12.4
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# The tests start hundreds of processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check check-image check-home-assistant redis

demo: .venv/runtime redis
	$(BIN)/python samples/demo.py

test: .venv/dev redis
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

check: .venv/dev .venv/train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Two long checks. They need root, and the programs that .ci/run installs.
# A store of its own, so that a stand-in is never taken for the real base image.
check-image: export CONTAINERS_STORAGE_CONF := $(CURDIR)/build/containers.conf
check-image: BASE := $(lastword $(shell grep '^FROM' Dockerfile))
check-image: .venv/dev
	apt-get install -qq -y --no-install-recommends buildah runc $(if $(STAND_IN),debootstrap)
	mkdir -p build
	printf '[storage]\ndriver = "overlay"\ngraphroot = "%s/store"\nrunroot = "%s/run"\n' \
		"$(CURDIR)/build/containers" "$(CURDIR)/build/containers" > "$$CONTAINERS_STORAGE_CONF"
	$(if $(STAND_IN),tests/long/stand_in_base.sh $(BASE),buildah pull docker.io/library/$(BASE))
	$(BIN)/pytest --no-skips -s tests/long/check_image.py

check-home-assistant: .venv/dev build/home-assistant/installed
	$(BIN)/pytest --no-skips tests/long/check_home_assistant.py

build/home-assistant/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet homeassistant==$(HOME_ASSISTANT)
	$(@D)/bin/python tests/long/home_assistant_needs.py > $(@D)/needs.txt
	$(@D)/bin/pip install --quiet --requirement $(@D)/needs.txt \
		--constraint $(@D)/lib/*/site-packages/homeassistant/package_constraints.txt
	touch $@

# The passwords for Compose and Kubernetes.
.env:
	umask 077 && for name in PLATESTREAM_TOKEN REDIS_PASSWORD POSTGRES_PASSWORD GRAFANA_PASSWORD; do \
		echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev .venv/train .venv/bench: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

redis:
	@if command -v redis-server >/dev/null || command -v valkey-server >/dev/null; then :; \
	elif command -v apt-get >/dev/null; then \
		$(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y redis-server; \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install -y valkey; \
	elif command -v brew >/dev/null; then brew install redis; \
	else echo "Install Redis 7 or later, or Valkey, and run this again." >&2; exit 1; fi
