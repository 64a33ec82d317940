PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
PYTEST := -m pytest --numprocesses 2 --dist loadfile
PACKAGES := core clustering indexing pipeline workflows

.PHONY: run test test-full test-lowest test-arm test-windows lint typecheck install bench bench-verdicts verdict bench-suggestions bench-hard bench-duplicates bench-words bench-compare bench-geotag bench-videos bench-positions bench-kernels bench-clustering bench-finding-k bench-vocabularies bench-indexes bench-upkeep bench-web bench-web-scale bench-speed bench-large bench-stages bench-scale bench-library bench-gpu bench-classify experiments faults docs clean

# make run [PHOTOS=folder] [QUERY=photo] [MODEL=none] [COLLECTION=folder]
export PHOTOS QUERY MODEL COLLECTION
run: $(VENV)/.installed
	@[ -n "$$PHOTOS" ] || $(BIN)/python -c 'import skimage' 2>/dev/null || $(BIN)/pip install --quiet --editable '.[sample]' || true
	@$(BIN)/python benchmarks/tour.py

# make test [ARGS="tests/pipeline/storage -x"]
test: $(VENV)/.dev
	$(BIN)/python $(PYTEST) -m "not full" $(ARGS)

# What `make test` leaves out: the long sweeps of faults, installs and the like.
test-full: $(VENV)/.dev
	$(BIN)/python $(PYTEST) -m full $(ARGS)

# All the tests, with every dependency and extra at the lowest version that pyproject.toml allows.
test-lowest: $(LOWEST)/.dev
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/python $(PYTEST) $(ARGS)

# The kernels' tests on an emulated Arm CPU. The script says what it needs.
test-arm:
	tests/platforms/arm.sh $(ARGS)

# Windows' Python under Wine. The script says what it needs.
test-windows:
	tests/platforms/windows.sh $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

typecheck: $(VENV)/.dev .links
	cd .links && $(abspath $(BIN))/mypy --config-file ../pyproject.toml -p photolode

install: $(VENV)/.installed .links

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/photos.py

bench-verdicts: $(VENV)/.bench
	$(BIN)/python benchmarks/verdicts.py

# Rewrites pipeline/search/verdict.json and pipeline/models/documents.json.
verdict: $(VENV)/.bench
	$(BIN)/python benchmarks/train_verdict.py

bench-suggestions: $(VENV)/.bench
	$(BIN)/python benchmarks/suggestions.py

bench-hard: $(VENV)/.bench
	$(BIN)/python benchmarks/hard_cases.py

bench-duplicates: $(VENV)/.bench
	$(BIN)/python benchmarks/spare_copies.py

bench-words: $(VENV)/.bench
	$(BIN)/python benchmarks/words.py

bench-compare: $(VENV)/.bench
	$(BIN)/python benchmarks/two_folders.py

bench-geotag: $(VENV)/.bench
	$(BIN)/python benchmarks/geotagging.py

bench-videos: $(VENV)/.bench
	$(BIN)/python benchmarks/videos.py

bench-positions: $(VENV)/.bench
	$(BIN)/python benchmarks/positions.py

bench-kernels: $(VENV)/.bench
	$(BIN)/python benchmarks/kernel_speed.py

bench-clustering: $(VENV)/.bench
	$(BIN)/python benchmarks/clustering_speed.py

bench-finding-k: $(VENV)/.bench
	$(BIN)/python benchmarks/finding_k.py

bench-vocabularies: $(VENV)/.bench
	$(BIN)/python benchmarks/vocabularies.py

bench-indexes: $(VENV)/.bench
	$(BIN)/python benchmarks/index_speed.py

bench-upkeep: $(VENV)/.bench
	$(BIN)/python benchmarks/upkeep.py

bench-web: $(VENV)/.bench
	$(BIN)/python benchmarks/web.py

bench-web-scale: $(VENV)/.bench
	$(BIN)/python benchmarks/web_scale.py

bench-speed: $(VENV)/.bench
	$(BIN)/python benchmarks/speed.py

bench-stages: $(VENV)/.bench
	$(BIN)/python benchmarks/stages.py

bench-large: $(VENV)/.bench
	$(BIN)/python benchmarks/large_photos.py $(ARGS)

bench-scale: $(VENV)/.bench
	$(BIN)/python benchmarks/scale.py

bench-library: $(VENV)/.bench
	$(BIN)/python benchmarks/library.py

bench-gpu: $(VENV)/.bench
	$(BIN)/python benchmarks/gpu.py

bench-classify: $(VENV)/.bench
	$(BIN)/python benchmarks/classify.py

experiments: $(VENV)/.bench
	for name in codes inverted clustering cifar ladder; do $(BIN)/python benchmarks/paper_$$name.py || exit; done

docs: $(VENV)/.installed
	$(BIN)/python docs/reference.py

faults: $(VENV)/.installed
	$(BIN)/python benchmarks/faults.py
	$(BIN)/python benchmarks/move_faults.py

clean:
	rm -rf .links build dist *.egg-info

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# Each "name>=version" becomes a pin, so a bound that cannot be installed fails here.
$(LOWEST)/.dev: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '"[A-Za-z][][A-Za-z0-9_-]*>=[0-9.]+' $< | sed -E 's/"//; s/\[.*\]//; s/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/pins.txt --editable '.[dev,dask,hdf5,heic,parquet,pose,raw,video]'
	touch $@

# mypy and editors do not follow setuptools' package-dir, so they get the package as links.
.links:
	mkdir -p $@/photolode
	for package in $(PACKAGES); do ln -s ../../$$package $@/photolode/$$package; done
