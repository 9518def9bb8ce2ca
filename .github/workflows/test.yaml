name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # Debian supplies the registry, containerd and two drivers. The kubelet needs the privileges.
    container:
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host
    steps:
      - uses: actions/checkout@v5
        # An upgrade is tested from a release, which is built from the history.
        with: {fetch-depth: 0}
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
      # Apart from the rest, because its answer changes with no change of ours.
      - run: .tools/lint/bin/cargo-deny --locked check advisories
