changelog:
  - type: NEW_FEATURE
    description: >-
      skein hub --controllers search caches what Karmada's ResourceRegistries select, serves it over HTTPS and
      mirrors it to OpenSearch. skein search queries it.
    issueLink: https://github.com/skein/skein/issues/7
