# PYTHON picks the interpreter, and BPY the Blender: make test BPY='bpy==4.2.*'
VENV ?= .venv
RUN = $(VENV)/bin/python

.PHONY: demo test zip bench lint environment

demo: environment
	$(RUN) -m frustum_lod_addon demo -o demo

# For the long tests too: make test ARGS="-m ''"
test: environment
	$(RUN) -m pytest tests -m 'not slow' $(ARGS)

bench: environment
	$(RUN) -m benchmarks $(ARGS)

zip: environment
	$(RUN) scripts/build_extension.py $(ARGS)

# The stubs would hide the real bpy, so they get an environment of their own.
lint:
	python3 scripts/environment.py .venv-lint --lint
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy -p frustum_lod_addon

environment:
	@python3 scripts/environment.py $(VENV) $(if $(PYTHON),--python '$(PYTHON)') $(if $(BPY),--bpy '$(BPY)')
