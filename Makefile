PYTHON ?= python3
BIN := .venv/bin
EXPERIMENTS := table1 table2 figure9 gallery uncertainty active
SWEEPS := $(EXPERIMENTS) $(addsuffix _sample,$(EXPERIMENTS) rates)

.PHONY: install demo test lint page-types bench benchmark finetuned $(SWEEPS)

install: .venv/installed

# pip compiles on one core, and not an editable package. A few of torch's files are for a later Python.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 -x /tests/ src .venv/lib || true
	touch $@

demo: install
	$(BIN)/python train.py experiment=demo hydra.run.dir=outputs/demo overwrite=true
	$(BIN)/labelwise report outputs/demo --out outputs/demo-report

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# Ruff's cache does not notice that an imported module has moved.
lint: install
	$(BIN)/ruff check --no-cache .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict

# The types in the comments of the app's scripts. It needs Node.
page-types:
	npm install --no-save --no-package-lock --silent typescript@5 preact@10 htm@3
	npx tsc --project .

bench: install
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python scripts/bench $(ARGS)

# Overrides go in ARGS: make table2 ARGS='data.download=true trainer=ddp'
$(SWEEPS): install
	$(BIN)/python train.py experiment=$@ $(ARGS)
	$(BIN)/labelwise report outputs/$@ --out outputs/$@-report

# The paper's own recipes on the VOC-like sample, shrunk to suit a CPU.
finetuned: install
	$(BIN)/python train.py experiment=finetuned_table1 $(ARGS)
	$(BIN)/python train.py experiment=finetuned_table2 $(ARGS)
	$(BIN)/python train.py experiment=finetuned_figure9 $(ARGS)
	$(BIN)/python train.py experiment=finetuned_as_written $(ARGS)
	$(BIN)/labelwise report outputs/finetuned --out outputs/finetuned-report

# LABELWISE_SAMPLE_DATA names the sample sets' folder. For full data sets: ARGS='data=voc,coco'
benchmark: install
	$(BIN)/python train.py experiment=benchmark $(ARGS)
	$(BIN)/python train.py experiment=benchmark_data $(ARGS)
	$(BIN)/python train.py experiment=benchmark_near $(ARGS)
	$(BIN)/python train.py experiment=benchmark_tagger $(ARGS)
	$(BIN)/python train.py experiment=benchmark_uncertainty $(ARGS)
	$(BIN)/labelwise report outputs/benchmark --out outputs/benchmark-report
