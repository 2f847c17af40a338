name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, python: "3.14" }
          - { runner: ubuntu-24.04-arm, python: "3.15" }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version-file: .node-version
      # The tests take user namespaces away themselves, to stand for poorer machines.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ./scripts/test

  macos:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-latest]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install the GNU tools that the suite's scripts are written for
        run: |
          brew install coreutils gnu-sed gnu-tar flock
          for formula in coreutils gnu-sed gnu-tar; do
            echo "$(brew --prefix "$formula")/libexec/gnubin" >> "$GITHUB_PATH"
          done
      - run: scripts/prepare test
      - run: .venv/bin/turngate doctor
      - name: The shared suite
        run: .venv/bin/python -m pytest -q tests/sandbox tests/doctor tests/macos @tests/macos/linux_only.txt
      - name: What Seatbelt refused
        if: failure()
        run: log show --last 30m --style compact --predicate 'processID == 0 AND eventMessage CONTAINS "turngate-"' | tail -n 2000
