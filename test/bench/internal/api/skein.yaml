# After an edit, run from the repository's root: go run ./cmd/skein gen --config test/bench/internal/api/skein.yaml
packages:
  - package: ./v1
    skip: [crds]
