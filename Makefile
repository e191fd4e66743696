PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
LAYERS := assets cli dashboard demo ingest models queries reports store
BENCHMARKS ?= start load_accounting load_pbs load_sacct load_schedule many_files follow freshness pages history directory gantt forecast

.PHONY: demo test check format bench pins lowest

demo: $(READY)
	$(BIN)/serfboard demo

# Many tests start the command, which would otherwise compile its sources each time where Python may not keep them.
# There is one worker more than cores, since the tests of live schedulers mostly wait.
test: $(READY)
	$(BIN)/python -m compileall -q core $(LAYERS)
	$(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --maxprocesses 8 --dist loadfile --no-loadscope-reorder $(ARGS)

# mypy and import-linter cannot follow the mapping of folders to packages, so they read a tree of links.
check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/tree/serfboard
	find build/tree/serfboard -type l ! -exec test -e {} \; -delete
	ln -sf $(abspath $(filter-out %__pycache__ %.egg-info,$(wildcard core/*)) $(LAYERS)) build/tree/serfboard/
	MYPYPATH=build/tree $(BIN)/mypy
	PYTHONPATH=build/tree $(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python -m tests.models.document

bench: $(READY)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[bench]'
	for name in $(BENCHMARKS); do echo "## $$name"; $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

# The tests again, on the lowest version of each dependency that pyproject.toml allows.
lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > build/lowest/pins.txt
	build/lowest/bin/pip install --quiet --disable-pip-version-check --constraint build/lowest/pins.txt --editable '.[dev]'
	$(MAKE) test BIN=build/lowest/bin READY=

pins: $(READY)
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@
