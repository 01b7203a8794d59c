name: Release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

jobs:
  checks:
    name: Checks
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - name: Release only the default branch
        if: github.ref != format('refs/heads/{0}', github.event.repository.default_branch)
        run: echo "::error::Run this workflow from the default branch." && exit 1
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: .ci/run
      - run: .ci/packaging

  # Apart from the checks, so that no development dependency runs where the token can write.
  # Each architecture is built and started on its own hardware.
  image:
    name: Image for ${{ matrix.arch }}
    needs: checks
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-latest }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write # the image
    outputs:
      image: ${{ steps.build.outputs.image }}
      version: ${{ steps.build.outputs.version }}
      amd64: ${{ steps.push.outputs.amd64 }}
      arm64: ${{ steps.push.outputs.arm64 }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Build the image
        id: build
        env:
          REGISTRY: ${{ vars.IMAGE_REGISTRY }}
        run: |
          image="${REGISTRY:?set the repository variable IMAGE_REGISTRY}/${GITHUB_REPOSITORY,,}"
          docker build --pull --tag built --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          version=$(docker run --rm --entrypoint reviewer built --version)
          if [ -n "$(git tag --list "v$version")" ]; then
            echo "::error::v$version exists; raise __version__ in reviewer/__init__.py."
            exit 1
          fi
          # Every part that is compiled for the architecture must start.
          docker run --rm --entrypoint sh built -ec 'ruff --version; zizmor --version; python -c "import ast_grep_py, awscrt.auth, github"'
          printf 'image=%s\nversion=%s\n' "$image" "$version" >>"$GITHUB_OUTPUT"
      - name: Push the image
        id: push
        env:
          GH_TOKEN: ${{ github.token }}
          ARCH: ${{ matrix.arch }}
          IMAGE: ${{ steps.build.outputs.image }}
          VERSION: ${{ steps.build.outputs.version }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker tag built "$IMAGE:$VERSION-$ARCH"
          docker push "$IMAGE:$VERSION-$ARCH"
          pushed=$(docker image inspect --format '{{join .RepoDigests "\n"}}' built | grep -F "$IMAGE@")
          echo "$ARCH=$pushed" >>"$GITHUB_OUTPUT"

  publish:
    name: Publish
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # the tags and the release
      packages: write # the index
      id-token: write # signing the provenance
      attestations: write # storing it
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Push one index for both architectures
        id: push
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.image.outputs.image }}
          VERSION: ${{ needs.image.outputs.version }}
          AMD64: ${{ needs.image.outputs.amd64 }}
          ARM64: ${{ needs.image.outputs.arm64 }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "${AMD64:?}" "${ARM64:?}"
          index=$(docker buildx imagetools inspect --format '{{json .Manifest}}' "$IMAGE:$VERSION")
          jq --exit-status '["amd64", "arm64"] - [.manifests[].platform.architecture] == []' <<<"$index"
          echo "digest=$(jq --raw-output .digest <<<"$index")" >>"$GITHUB_OUTPUT"
      - name: Attest its provenance
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-name: ${{ needs.image.outputs.image }}
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
          create-storage-record: false
      - name: Tag a commit whose action.yml pulls it
        id: tag
        env:
          GH_TOKEN: ${{ github.token }}
          PINNED: ${{ needs.image.outputs.image }}@${{ steps.push.outputs.digest }}
          VERSION: ${{ needs.image.outputs.version }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          scripts/tag-release "$VERSION" "$PINNED"
          gh auth setup-git
          git push --atomic origin "refs/tags/v$VERSION" "+refs/tags/v${VERSION%%.*}"
          gh release create "v$VERSION" --verify-tag --generate-notes --notes "Image: \`$PINNED\`"
