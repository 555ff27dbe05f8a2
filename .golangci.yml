version: "2"
linters:
  default: standard
  disable: [govet] # "make lint" runs go vet itself
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, nilerr, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: # a bufio.Writer keeps its first error for Flush
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: context-as-argument
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
  exclusions:
    presets: [std-error-handling]
    rules:
      # A C function fails by a panic that its guard recovers. These two checks do not see that such
      # a call never returns, nor that a result set beforehand is then the one that C gets.
      - {path: ^cmd/libtensorflow/, linters: [wastedassign]}
      - {path: ^cmd/libtensorflow/, linters: [staticcheck], text: SA5011}
      # cgo writes "0 == 0" into the calls whose pointers it checks.
      - {path: ^cmd/libtensorflow/, linters: [gocritic], text: dupSubExpr}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
