version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - makezero
    - misspell
    - nolintlint
    - revive
    - thelper
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocyclo:
      min-complexity: 20
    gocritic:
      disabled-checks:
        # Both misread the code that cgo generates.
        - dupSubExpr
        - underef
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test:
        begin: false
      tb:
        begin: false
        name: false
      benchmark:
        begin: false
  exclusions:
    presets:
      # Errors of Close, Remove and printing.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
