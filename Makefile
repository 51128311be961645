PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
PINNED := --constraints constraints.txt --build-constraints constraints.txt
PYTEST := $(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder
EXTENSION := $(wildcard labextension/src/*.ts* labextension/src/*/*.ts* labextension/style/* labextension/schema/* labextension/package*.json)
# Colab's versions, laid over the environment for a second round of the kernel tests. The folder's
# name tells undo and the guard that these are libraries, and not the user's own modules.
OLDEST := .venv/oldest/site-packages
# The parts that lean on the kernel's threads, comms and interrupts. With ON_OLDEST= it is all.
ON_OLDEST ?= $(foreach name,approvals figures findings hosts prompts resume steps undo,$(wildcard tests/*/test_$(name).py)) tests/test_colab.py
# Laid over it for one heavy test, because it changes how every notebook is opened.
COLLABORATION := jupyter-collaboration==5.0.4 jupyter-collaboration-ui==3.0.4 \
	jupyter-docprovider==3.0.4 jupyter-server-fileid==0.10.0 jupyter-server-ydoc==3.0.4 \
	jupyter-ydoc==4.2.1 pycrdt==0.14.13 pycrdt-store==0.1.5 pycrdt-websocket==0.16.9 \
	sqlite-anyio==0.2.10
# See benchmarks/accuracy/README.md. A run with the same label is resumed.
ACCURACY := $(BIN)/python -m benchmarks.accuracy
LABEL ?= $(shell git describe --always 2>/dev/null || echo latest)
PEERS_ON ?= --split held_out --sample 20
QUESTIONS = --databench "$(DATABENCH)" $(if $(DABENCH),--dabench "$(DABENCH)")

.PHONY: lab demo test test-general test-browser test-oldest test-all lint pins
.PHONY: bench bench-speed bench-accuracy bench-peers

lab: .venv/has-lab
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) examples/quickstart.ipynb

demo: .venv/has-lab
	mkdir -p build
	$(BIN)/jupyter agent run examples/quickstart.ipynb -o build/demo.ipynb

test: .venv/has-dev
	$(PYTEST) -m 'not heavy and not browser and not general'

test-general: .venv/has-dev
	$(PYTEST) -m 'general and not heavy and not browser'

test-browser: .venv/has-dev
	sh tests/support/get_browser.sh $(BIN)/playwright
	$(PYTEST) -m 'browser and not heavy'

test-oldest: .venv/has-dev $(OLDEST)
	PYTHONPATH=$(CURDIR)/$(OLDEST) EXPECTED_IPYKERNEL=6.17 $(PYTEST) -m 'kernel and not heavy' $(ON_OLDEST)
	PYTHONPATH=$(CURDIR)/$(OLDEST) $(PYTEST) tests/safety/test_checks.py -k 'sql or duckdb'

test-all: test test-general test-browser test-oldest .venv/has-heavy .venv/collaboration .venv/litellm .venv/opencode
	$(BIN)/pytest -q -m heavy

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports
	PATH="$(CURDIR)/$(BIN):$$PATH" npm --prefix labextension run lint

# In turn and never together, or each would time the others. The peers go on in the background.
bench: .venv/has-dev
	status=0; for part in speed accuracy peers; do $(MAKE) bench-$$part || status=1; done; exit $$status

bench-speed: .venv/has-dev
	status=0; for file in benchmarks/*.py; do PYTHONPATH=.:tests $(BIN)/python $$file || status=1; done; exit $$status

bench-accuracy: .venv/has-dev
	$(ACCURACY) first --label $(LABEL) $(QUESTIONS)
	$(ACCURACY) run --label $(LABEL) $(QUESTIONS) --split tuning held_out $(if $(DABENCH),dabench official)

bench-peers: .venv/has-dev
	mkdir -p build
	nohup sh -c 'for peer in smolagents pandasai; do \
		$(ACCURACY) run --peer $$peer --label $(LABEL)-$$peer $(QUESTIONS) $(PEERS_ON) || exit; done' \
		>> build/peers.log 2>&1 & echo "The peers are at work, and write to build/peers.log."

pins: $(BIN)/uv
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['build-system']['requires'], sep='\n')" \
	| $(BIN)/uv pip compile --quiet pyproject.toml - --all-extras --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed. Name one: make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

# An editable install copies the extension, so it is repeated when that changes.
.venv/has-lab .venv/has-dev .venv/has-heavy: .venv/has-%: pyproject.toml constraints.txt $(EXTENSION) | $(BIN)/uv
	@echo "Installing into .venv and building the JupyterLab extension. This takes a minute or two."
	$(INSTALL) $(PINNED) --reinstall-package jupyter-data-agent --editable '.[lab,$*]'
	touch .venv/has-lab $@

$(OLDEST): tests/colab.txt | $(BIN)/uv
	rm -rf $(@D)
	$(INSTALL) --no-deps --target $@ --requirements $<

.venv/collaboration: Makefile | $(BIN)/uv
	rm -rf $@
	$(INSTALL) --no-deps --target $@ $(COLLABORATION)

# For one heavy test, which runs the program for its platform directly.
.venv/opencode: Makefile | .venv/has-dev
	rm -rf $@
	PATH="$(CURDIR)/$(BIN):$$PATH" npm install --prefix $@ --ignore-scripts --no-audit --no-fund \
		--loglevel error opencode-ai@1.19.5 @opencode-ai/plugin@1.19.3

# For one heavy test. Its pins conflict with ours, so it has all that it needs to itself.
.venv/litellm: tests/support/litellm-pins.txt | $(BIN)/uv
	rm -rf $@
	$(INSTALL) --no-deps --target $@ --requirements $<
