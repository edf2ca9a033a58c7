name: CI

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
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # PyPI's PyTorch brings gigabytes of CUDA libraries, and a runner has no GPU.
      - name: Install PyTorch for the CPU
        run: |
          python -m venv .venv
          .venv/bin/pip install -q "$(grep -o 'torch==[0-9.]*' pyproject.toml)" --index-url https://download.pytorch.org/whl/cpu
      - run: .ci/run
