name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - run: git config --global --add safe.directory '*'
      - run: sudo --preserve-env env "PATH=$PATH" ci/test
      - run: sudo --preserve-env env "PATH=$PATH" ci/dependencies --advisories
      - uses: actions/upload-artifact@v4
        with:
          name: x86_64
          path: dist

  arm64:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal --target aarch64-unknown-linux-gnu && rustup default 1.95.0
      - run: git config --global --add safe.directory '*'
      - run: sudo --preserve-env env "PATH=$PATH" ci/arm64
      - uses: actions/upload-artifact@v4
        with:
          name: aarch64
          path: dist
