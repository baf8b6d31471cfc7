changelog:
  - type: NEW_FEATURE
    description: >-
      pkg/broker exchanges objects among clusters through one namespace of a broker, with the names and the format of
      Submariner's admiral. It leaves objects of other origins alone, repairs its copies, and cleans up after a stop.
    issueLink: https://github.com/skein/skein/issues/5
  - type: NEW_FEATURE
    description: skein sync runs the broker syncer from a YAML file.
    issueLink: https://github.com/skein/skein/issues/5
