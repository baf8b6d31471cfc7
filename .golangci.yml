version: "2"

run:
  timeout: 15m

formatters:
  enable: [gofmt, goimports]
  exclusions:
    generated: disable
    paths: &other-generators ['\.pb\.go$', '^(api|contrib/refs)/.*zz_generated']
  settings:
    goimports:
      local-prefixes: [github.com/skein/skein]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules: [creater] # As k8s.io/apiserver spells it.
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      fuzz: {begin: false}
      tb: {begin: false, name: false}
    depguard:
      # Each rule denies all of skein, and then allows what that folder may import.
      # test/release/project checks what the core links, which follows imports all the way down.
      rules:
        api:
          files: ["${base-path}/api/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/api/]
          deny: &all-of-skein
            - {pkg: github.com/skein/skein/, desc: "see the import rules in docs/architecture.md"}
        util:
          files: ["${base-path}/internal/util/**"]
          list-mode: lax
          allow: [github.com/skein/skein/internal/util/]
          deny: *all-of-skein
        kube-yaml-testenv:
          files: ["${base-path}/internal/**", "!${base-path}/internal/app/**", "!${base-path}/internal/core/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/skein/skein/internal/kube/
            - github.com/skein/skein/internal/util/
            - github.com/skein/skein/internal/yaml
          deny: *all-of-skein
        core:
          files: ["${base-path}/internal/core/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/skein/skein/internal/core/
            - github.com/skein/skein/internal/kube/
            - github.com/skein/skein/internal/util/
          deny: *all-of-skein
        testenv-is-for-tests:
          files: ["!${base-path}/internal/testenv/**", "!${base-path}/pkg/fleettest/**", "!${base-path}/test/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/skein/skein/internal/testenv, desc: "only fleettest and tests start servers"}
        one-yaml-reader:
          files: ["!${base-path}/internal/yaml/**", "!${base-path}/test/**", "!${base-path}/ci/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: go.yaml.in/yaml, desc: &one-yaml-reader "use internal/yaml, which bounds size, depth and alias expansion"}
            - {pkg: gopkg.in/yaml, desc: *one-yaml-reader}
            - {pkg: sigs.k8s.io/yaml, desc: *one-yaml-reader}
            - {pkg: sigs.k8s.io/kustomize/kyaml, desc: *one-yaml-reader}
            - {pkg: k8s.io/apimachinery/pkg/util/yaml, desc: *one-yaml-reader}
            - {pkg: k8s.io/apimachinery/pkg/runtime/serializer/yaml, desc: *one-yaml-reader}
        app-is-private:
          files: ["!${base-path}/internal/app/**", "!${base-path}/cmd/**", "!${base-path}/test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/skein/skein/internal/app/, desc: "only the binaries and test/ import internal/app"}
        kubeconfig:
          files: ["${base-path}/pkg/kubeconfig/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/internal/]
          deny: *all-of-skein
        multicluster:
          files: ["${base-path}/pkg/multicluster/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/internal/, github.com/skein/skein/pkg/kubeconfig]
          deny: *all-of-skein
        loops:
          files: ["${base-path}/pkg/reconcile/**", "${base-path}/pkg/events/**", "${base-path}/pkg/translate/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/internal/, github.com/skein/skein/pkg/multicluster]
          deny: *all-of-skein
        providers:
          files: ["${base-path}/pkg/providers/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/internal/, github.com/skein/skein/pkg/kubeconfig, github.com/skein/skein/pkg/multicluster]
          deny: *all-of-skein
        fleettest:
          files: ["${base-path}/pkg/fleettest/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/skein/skein/internal/
            - github.com/skein/skein/pkg/events
            - github.com/skein/skein/pkg/kubeconfig
            - github.com/skein/skein/pkg/multicluster
            - github.com/skein/skein/pkg/reconcile
          deny: *all-of-skein
        broker:
          files: ["${base-path}/pkg/broker/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/internal/, github.com/skein/skein/pkg/broker/]
          deny: *all-of-skein
        projection:
          files: ["${base-path}/pkg/projection/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/api/projection/, github.com/skein/skein/internal/, github.com/skein/skein/pkg/projection/]
          deny: *all-of-skein
        contrib:
          files: ["${base-path}/contrib/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/skein/skein/contrib/
            - github.com/skein/skein/internal/
            - github.com/skein/skein/pkg/events
            - github.com/skein/skein/pkg/multicluster
            - github.com/skein/skein/pkg/reconcile
            - github.com/skein/skein/pkg/translate
          deny: *all-of-skein
        codegen:
          files: ["${base-path}/codegen/**", "!$test"]
          list-mode: lax
          allow: [github.com/skein/skein/codegen/, github.com/skein/skein/internal/]
          deny: *all-of-skein
        commands:
          files: ["${base-path}/cmd/**"]
          list-mode: strict
          allow: [$gostd, github.com/skein/skein/internal/app/]
        examples:
          files: ["${base-path}/examples/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/skein/skein/internal/, desc: "an example uses public packages only"}
            - {pkg: github.com/skein/skein/test/, desc: "an example uses public packages only"}
  exclusions:
    # What skein gen writes is linted like the rest.
    generated: disable
    paths: *other-generators

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
