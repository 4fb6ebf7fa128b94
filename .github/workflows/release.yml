name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Linux, since a build needs the C library that it was made with, or a newer one.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: python .ci/release.py "$GITHUB_REPOSITORY"
      - name: Check the tag, and search the manual
        run: |
          test "$(target/release/mini-a --version)" = "mini-a ${GITHUB_REF_NAME#v}"
          target/release/mini-a wiki wikiroot=docs -- search query=architecture | grep architecture.md
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: target/dist/mini-a-*

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: target/dist
          merge-multiple: true
      - run: python3 .ci/release.py "$GITHUB_REPOSITORY" --describe
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
