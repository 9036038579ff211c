name: dshplay
on: [push, pull_request]
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.15"}
      # The copy of dshplay that made this project. `dshplay init --refresh` replaces it.
      - run: pip install .tools/dshplay-*.whl
      - run: dshplay apply smoke.yml -i inventory.yml
      - run: dshplay validate . -i inventory.yml --strict --format github
