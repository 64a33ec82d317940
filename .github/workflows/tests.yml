name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: astral-sh/setup-uv@v6
      - run: sudo apt-get update && sudo apt-get install --yes fonts-dejavu-core libimage-exiftool-perl
      # make then finds torch installed, and leaves out the gigabytes for GPUs.
      - run: python -m venv .venv && uv pip install --python .venv --torch-backend cpu torch torchvision
      - run: make lint typecheck
      - run: .venv/bin/playwright install --with-deps chromium
      - run: make test
      - run: make test-full

  # The kernels, the decoders, the devices, and the installed command from `index` to `serve`.
  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: astral-sh/setup-uv@v6
      - run: >-
          uv pip install --system --torch-backend cpu '.[heic]'
          axe-playwright-python hypothesis playwright psutil pytest
      - run: >-
          python -m pytest -m "not full" @tests/platforms/arm.txt tests/platforms
          tests/pipeline/compute/test_devices.py tests/pipeline/media/test_heic.py
