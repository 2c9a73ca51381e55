PYTHON ?= python3
BIN := .venv/bin
MTSANALYZE := $(BIN)/mtsanalyze
# A file's tests share their servers, so each file stays in one process.
PYTEST := $(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15
SALE := sample_logs/sale
# The replica's log shows only three of its four workers.
SALE_OPTIONS := --replica-workers 4 --schema sample_logs/schema.sql
ANALYZE_SALE := $(MTSANALYZE) analyze $(SALE)/source --replica-log $(SALE)/replica $(SALE_OPTIONS)
LAG_OF_SALE := $(MTSANALYZE) lag $(SALE)/replica --source-log $(SALE)/source $(SALE_OPTIONS)
CONDA := $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client) 2>/dev/null)))

.PHONY: demo test test-services test-cluster test-all test-versions lint gate reports benchmark java services

demo: .venv/installed java
	$(ANALYZE_SALE) --html demo-report.html
	$(LAG_OF_SALE) --html demo-lag.html

test: .venv/installed-test java
	$(PYTEST)

test-services: .venv/installed-test java services
	$(PYTEST) -m services --ignore tests/services/test_cluster.py

# These start many JVMs, and would add several minutes to CI.
test-cluster: .venv/installed-test java
	$(PYTEST) -m services tests/services/test_cluster.py

test-all: test test-services test-cluster

# CI runs these on MySQL 8.4 and MariaDB at most.
BY_VERSION := steps pasting schema_tracking now live twins writers group galera algorithms check

test-versions: .venv/installed-test java
	$(PYTHON) -m benchmarks.tools --every-version
	MTS_TEST_VERSIONS=5.7.20,8.0.33,8.4.2,9.6.0,mariadb $(PYTEST) -m services $(BY_VERSION:%=tests/services/test_%.py)

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The healthy sample must pass, and the hurt one must fail with exit 1.
gate: .venv/installed java
	$(MTSANALYZE) gate sample_logs/before --baseline reports/baseline.json
	GITHUB_ACTIONS= GITHUB_STEP_SUMMARY= $(MTSANALYZE) gate sample_logs/after --baseline reports/baseline.json; test $$? -eq 1

reports: .venv/installed-test java
	$(MTSANALYZE) gate sample_logs/before --baseline reports/baseline.json --update-baseline
	$(ANALYZE_SALE) --html reports/report.html
	$(LAG_OF_SALE) --html reports/lag.html
	$(MTSANALYZE) analyze sample_logs/after --out demo-analysis
	$(MTSANALYZE) compare reports/baseline.json demo-analysis --html reports/comparison.html
	$(BIN)/python -m reports.picture

benchmark: .venv/installed-test java services
	$(BIN)/python -m benchmarks.speed

services:
	$(PYTHON) -m benchmarks.tools

java: .venv/installed
	@$(BIN)/python -c "from mtsanalyze.spark.launch.java import find_java; find_java()" 2>/dev/null || \
	if [ -n "$(CONDA)" ]; then $(CONDA) create -q -y -p "$(CURDIR)/.venv/java" --override-channels -c conda-forge openjdk=17; \
	elif command -v brew >/dev/null; then echo "Java 17 is missing. Run: brew install --cask temurin@17"; exit 2; \
	elif command -v dnf >/dev/null; then echo "Java 17 is missing. Run: sudo dnf install java-17-openjdk-headless"; exit 2; \
	else echo "Java 17 is missing. Run: sudo apt-get install default-jre-headless"; exit 2; fi

.venv/installed: pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit('Python 3.11 or later is needed: make PYTHON=python3.11' if sys.version_info < (3, 11) else 0)"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check -e .
	$(BIN)/python -m compileall -q mtsanalyze
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/pip install -q --disable-pip-version-check -e '.[test]'
	touch $@
