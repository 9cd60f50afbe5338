- id: kernspec
  name: kernspec
  description: Fails a commit only for GPU dispatch faults that it brings in.
  entry: kernspec check --base HEAD
  language: python
  files: '\.(c|cpp|cu|cuh|h|hpp|cmake)$|(^|/)(CMakeLists\.txt|kernspec\.toml)$'
  pass_filenames: false
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
