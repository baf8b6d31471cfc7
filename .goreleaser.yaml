version: 2
project_name: skein

# The images go into a folder of their own, since dist must be empty when the builds start.
before:
  hooks:
    - make image TAG={{ .Tag }}

builds:
  - id: skein
    main: ./cmd/skein
    binary: skein
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    # Go takes the version from the tag.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - id: provider
    main: ./cmd/terraform-provider-skein
    binary: terraform-provider-skein_v{{ .Version }}
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - id: skein
    ids: [skein]
    formats: [tar.gz]
    name_template: skein_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    files: [LICENSE, README.md, deploy/chart]
  # A registry and a filesystem mirror find the provider, the sums and the manifest by these names.
  - id: provider
    ids: [provider]
    formats: [zip]
    name_template: terraform-provider-skein_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    files: [LICENSE]

checksum:
  name_template: terraform-provider-skein_{{ .Version }}_SHA256SUMS
  extra_files: &extra
    - glob: deploy/terraform-registry-manifest.json
      name_template: terraform-provider-skein_{{ .Version }}_manifest.json
    - glob: images/skein-image_{{ .Version }}_*.tar

release:
  draft: true
  extra_files: *extra

# The release's notes are in changelog/.
changelog:
  disable: true
