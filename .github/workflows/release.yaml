name: release
on:
  push:
    tags: ["v*"]
  # Started by hand, it builds and tries the plugin on each platform, and publishes nothing.
  workflow_dispatch:
permissions:
  contents: read
jobs:
  plugin:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Built on Debian 12, the plugin asks for an older glibc than the runner's, and so runs in more places.
          - {platform: linux-amd64, runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {platform: darwin-amd64, runner: macos-15-intel, container: ""}
          - {platform: darwin-arm64, runner: macos-15, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95
        if: runner.os == 'macOS'
      - run: make dist
      - name: Try it on real kernels
        run: target/release/kubectl-cudafit check tests/fixtures/kernels/cuda12-zstd.fatbin --gpu A100 --driver 580
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: target/release/kubectl-cudafit
          if-no-files-found: error

  release:
    needs: plugin
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the version
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" charts/cudafit/Chart.yaml
      - uses: actions/download-artifact@v8
        with:
          path: target/plugins
      - name: Pack the plugins, and the chart with our image as its default
        run: |
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          hack/dist.sh target/dist "${GITHUB_REF_NAME#v}" "$url" target/plugins/*/kubectl-cudafit
          hack/tools.sh cluster helm
          sed -i "s|repository: cudafit|repository: ghcr.io/${GITHUB_REPOSITORY,,}|" charts/cudafit/values.yaml
          .tools/helm/bin/helm package charts/cudafit --destination target/dist
      - run: rustup default 1.95
      - name: Push the image
        run: |
          .tools/cluster/bin/crane auth login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          make image IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
      - name: Publish
        run: gh release create "$GITHUB_REF_NAME" --generate-notes target/dist/*
