name: Build

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, kind: cpu, app: dist/Greyzone/greyzone-app }
          - { os: ubuntu-22.04, kind: cuda, app: dist/Greyzone/greyzone-app }
          - { os: windows-2022, kind: cpu, app: dist/Greyzone/greyzone-app.exe }
          - { os: windows-2022, kind: cuda, app: dist/Greyzone/greyzone-app.exe }
          - { os: macos-latest, kind: cpu, app: dist/Greyzone/Greyzone.app/Contents/MacOS/greyzone-app }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      # Repository variables that name PyTorch's own index for each build; see docs/building.md.
      PIP_EXTRA_INDEX_URL: ${{ matrix.kind == 'cuda' && vars.TORCH_CUDA_INDEX || vars.TORCH_CPU_INDEX }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && xargs sudo apt-get install -y < packaging/debian-packages.txt
      - run: python packaging/bootstrap.py build ${{ matrix.kind }}
      - run: ${{ matrix.app }} --self-test
      - uses: actions/upload-artifact@v4
        with:
          name: greyzone-${{ matrix.os }}-${{ matrix.kind }}
          path: dist/greyzone-*
          compression-level: 0
