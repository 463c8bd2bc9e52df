# Each target makes its own virtual environment, from the versions in constraints.txt.
PYTHON ?= python3

.PHONY: demo test lint benchmark tune constraints clean

demo: .venv-demo/ready
	.venv-demo/bin/oddsmith fit examples/birthwt.csv "low ~ age + lwt + C(race) + smoke + ht + ui"

test: .venv-test/ready
	.venv-test/bin/pytest -q -rfEs -n auto --dist worksteal

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

# For example: make benchmark ARGS="tall sparse --all". See benchmarks/README.md.
benchmark: .venv-benchmark/ready
	.venv-benchmark/bin/python -m benchmarks race $(ARGS)

tune: .venv-benchmark/ready
	.venv-benchmark/bin/python -m benchmarks tune $(ARGS)

PACKAGES_demo = -e .
PACKAGES_test = -e ".[test]"
PACKAGES_lint = -e ".[all,lint]"
PACKAGES_benchmark = -e . -r benchmarks/requirements.txt

.venv-%/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --constraint constraints.txt $(PACKAGES_$*)
	touch $@

# Pins the newest versions that pyproject.toml allows. Run it on the oldest supported Python.
constraints:
	$(PYTHON) -m venv --clear .venv-constraints
	.venv-constraints/bin/pip install --quiet -e ".[test,lint]"
	.venv-constraints/bin/pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf .venv-*
