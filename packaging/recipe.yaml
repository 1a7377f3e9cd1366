# ./dev conda-package: the command, the C++ library with its headers, and the Python package.
package:
  name: cellfill
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -S . -B build -G Ninja -DCELLFILL_TESTS=OFF -DCMAKE_INSTALL_PREFIX=$PREFIX
      -DCMAKE_PREFIX_PATH=$PREFIX -DPython_EXECUTABLE=$PYTHON
    - cmake --build build
    - cmake --install build
    - cmake --install build --component python --prefix $SP_DIR

requirements:
  build: [gxx_linux-64 16.*, sysroot_linux-64 2.28.*, cmake >=4.4, ninja, pkg-config]
  host:
    - cereal 1.*
    - cli11 2.*
    - eigen 5.*
    - fmt 12.*
    - freexl 2.*
    - icu 78.*
    - indicators 2.*
    - libarchive 3.* lgpl*
    - libarrow >=24 *cpu
    - libcurl 8.*
    - brotli 1.*
    - libgumbo
    - libparquet >=24 *cpu
    - libpq 18.*
    - libsqlite 3.*
    - libzip 1.*
    - mimalloc 3.*
    - nanobind >=2.12
    - nlohmann_json 3.*
    - pugixml 1.*
    - pyarrow-core  # So that the Arrow chosen is one that it has a build for.
    - python 3.14.* *_cp314  # The newest that conda-forge builds pyarrow for.
    - simdjson
    - tbb-devel
    - tomlplusplus 3.*
    - tsl_robin_map 1.*
    - zlib 1.*
    - zstd 1.*
  run: [certifi, libgumbo, numpy, pyarrow-core, python, scipy, tqdm]

tests:
  - script: python check_installation.py
    files: { recipe: [check_installation.py] }
  - python:
      imports: [cellfill]
      pip_check: false

about:
  summary: Fills the missing cells of a table, and shows why
  license: MIT
  license_file: LICENSE
