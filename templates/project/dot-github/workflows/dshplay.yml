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
        with: {python-version: "3.12"}
      # Set this repository variable to the git address, with a commit, that you install dshplay from.
      - run: pip install "git+$DSHPLAY_SOURCE"
        env:
          DSHPLAY_SOURCE: ${{ vars.DSHPLAY_SOURCE }}
      - run: dshplay validate . -i inventory.yml --strict --format github
