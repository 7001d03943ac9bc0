# A lock is only as good as its packages' availability, so every image is built from nothing each week. None is pushed.
name: images
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  labels:
    runs-on: ubuntu-latest
    outputs:
      all: ${{ steps.list.outputs.all }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: |
          labels=$(find lockfiles -name '*-*.in' -printf '%f\n' | sed -E 's/(\.conda|\.npm|\.wheels)?\.in$//' | sort -u)
          echo "all=$(jq -Rnc '[inputs]' <<< "$labels")" >> "$GITHUB_OUTPUT"

  build:
    needs: labels
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        label: ${{ fromJSON(needs.labels.outputs.all) }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx run --spec "nox[uv]" nox -s images -- "$LABEL"
        env:
          LABEL: ${{ matrix.label }}
