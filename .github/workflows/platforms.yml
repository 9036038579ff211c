# The tests that suit every system, on real Windows and macOS. They install a login job, and make no power call.
name: platforms
on: [push, pull_request, workflow_dispatch]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python -m pip install --constraint requirements-dev.txt --editable . pytest
      - run: python -m pytest tests/platforms tests/unit
