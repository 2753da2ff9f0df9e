# The compilers and CPUs that .ci/run cannot reach, or can only emulate.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: MSVC on x86-64
            runner: windows-2022
          - name: Apple Clang on Arm
            runner: macos-15
          - name: GCC on Arm
            runner: ubuntu-24.04-arm
            container: gcc:16
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install the tests' libraries (Windows)
        if: runner.os == 'Windows'
        run: |
          vcpkg install --triplet x64-windows catch2 nlohmann-json jsoncpp
          echo "CMAKE_TOOLCHAIN_FILE=$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake" >> "$GITHUB_ENV"
      - name: Install the tests' libraries (macOS)
        if: runner.os == 'macOS'
        run: brew install catch2 nlohmann-json jsoncpp
      - name: Install the tests' libraries (Linux)
        if: runner.os == 'Linux'
        run: |
          apt-get update
          apt-get install -y catch2 nlohmann-json3-dev libjsoncpp-dev

      - uses: lukka/get-cmake@latest
        with:
          cmakeVersion: ~4.4.0

      - name: Require the NEON path
        if: runner.arch == 'ARM64'
        run: echo ROPEKIT_EXPECTED_PATH=neon,neon-bf16 >> "$GITHUB_ENV"

      - run: cmake --workflow --preset tests
        env:
          CMAKE_BUILD_PARALLEL_LEVEL: 3
