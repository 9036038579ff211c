PYTHON ?= python3
PORT ?= 3080
ROUNDS ?= 200
SEED ?= 1
DIST ?= dist
BIN := .venv/bin
WORK := $(CURDIR)/.work

# Everything that pip, npm, pnpm, dshplay and the harness download or unpack stays in the checkout.
CONTAINED := XDG_DATA_HOME="$(WORK)/data" XDG_CACHE_HOME="$(WORK)/cache" XDG_STATE_HOME="$(WORK)/state" \
	npm_config_cache="$(WORK)/cache/npm" PKG_NATIVE_CACHE_PATH="$(WORK)/cache"
DSHPLAY := $(CONTAINED) $(BIN)/dshplay

.PHONY: quickstart quickstart-stop test test-all test-endurance test-faults test-simulator test-rows test-suspend test-windows record-ansible lint docs picture collection bench

quickstart: .venv/installed
	@$(DSHPLAY) apply playbooks/quickstart.yml -e port=$(PORT)
	@printf '\nOpen it:  %s\nStop it:  %s\n' "the address that \`$(BIN)/dshplay url --home .work/quickstart\` prints" "make quickstart-stop"

quickstart-stop: .venv/installed
	@$(DSHPLAY) apply playbooks/quickstart.yml -e port=$(PORT) -e state=stopped

test: .venv/developing
	$(CONTAINED) $(BIN)/pytest -n 4 --dist worksteal -m "not slow" $(ARGS)

test-all: .venv/developing
	$(CONTAINED) $(BIN)/pytest -n 4 --dist worksteal -m "not alone" $(ARGS)
	$(CONTAINED) $(BIN)/pytest -m alone

# Changes each stock row under live work, and takes a quarter of an hour.
test-rows: .venv/developing
	$(CONTAINED) $(BIN)/pytest -n 2 -rP tests/rows $(ARGS)

# Needs root, a C compiler and systemd-nspawn, and takes half an hour.
test-faults: .venv/developing
	$(CONTAINED) FAULT_ROUNDS=$(ROUNDS) FAULT_SEED=$(SEED) $(BIN)/pytest -n 3 --maxschedchunk 1 -rP tests/faults/test_faults.py $(ARGS)
	$(CONTAINED) FUZZ_ROUNDS=20000 $(BIN)/pytest -n 2 tests/integration/test_dialect.py -k edit

# Random changes and crashes on the simulator. 100,000 rounds take about half an hour.
test-simulator: ROUNDS = 100000
test-simulator: .venv/developing
	$(CONTAINED) SIMULATOR_ROUNDS=$(ROUNDS) SIMULATOR_SEED=$(SEED) $(BIN)/pytest -n auto tests/simulator/test_random_rounds.py $(ARGS)

# Many changes and restarts on one home, simulated and then real.
test-endurance: .venv/developing
	$(CONTAINED) ENDURANCE_ROUNDS=$(ROUNDS) $(BIN)/pytest -rP tests/simulator/test_endurance.py tests/endurance $(ARGS)

# Needs root and qemu, and takes several minutes.
test-suspend: .venv/developing
	$(CONTAINED) $(BIN)/pytest tests/vm $(ARGS)

# Needs root, mmdebstrap, micromamba and npm. Runs tests/platforms under wine.
test-windows: .venv/developing
	$(CONTAINED) PYTHONPATH=tests $(BIN)/python -m support.wine $(ARGS)

# Records what ansible-core makes of the new and changed cases in tests/differential. ARGS=--all records every case.
record-ansible: .venv/developing
	$(PYTHON) -m venv $(WORK)/ansible
	$(CONTAINED) $(WORK)/ansible/bin/pip install --quiet --requirement tools/requirements-ansible.txt
	$(BIN)/python tests/support/differential.py $(WORK)/ansible/bin/ansible-playbook $(ARGS)

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.10 dshplay/keeper/__main__.py dshplay/keeper/process.py dshplay/run/server.py modules
	$(BIN)/mypy --platform win32 --follow-imports silent dshplay/system/native/windows_*.py dshplay/keeper/power/backends/windows.py

docs: .venv/developing
	$(CONTAINED) $(BIN)/python tools/generate.py

picture: .venv/developing
	$(CONTAINED) PYTHONPATH=tests $(BIN)/python tools/picture.py

# Builds the Ansible collection into DIST.
collection: .venv/installed .work/collection-tools/installed
	ANSIBLE_HOME="$(WORK)/cache/ansible" $(BIN)/python tools/build_collection.py .work/collection-tools/bin/ansible-galaxy "$(DIST)"

bench: .venv/developing
	$(CONTAINED) PYTHONPATH=tests $(BIN)/python benchmarks/run.py $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(CONTAINED) $(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

.venv/developing: .venv/installed requirements-dev.txt
	$(CONTAINED) $(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@

.work/collection-tools/installed: tools/requirements-ansible.txt
	$(PYTHON) -m venv $(@D)
	$(CONTAINED) $(@D)/bin/pip install --quiet --requirement $<
	touch $@
