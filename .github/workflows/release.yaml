name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    # The oldest glibc on offer, so that the plugin runs in most places.
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" charts/cudafit/Chart.yaml
      - run: rustup default 1.95
      - name: Push the image
        run: |
          hack/tools.sh cluster helm
          .tools/cluster/bin/crane auth login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          make image IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
      - name: Publish the plugin, and the chart with that image as its default
        run: |
          make dist URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          sed -i "s|repository: cudafit|repository: ghcr.io/${GITHUB_REPOSITORY,,}|" charts/cudafit/values.yaml
          .tools/helm/bin/helm package charts/cudafit --destination target/dist
          gh release create "$GITHUB_REF_NAME" --generate-notes target/dist/*
