changelog:
  - type: NEW_FEATURE
    description: >-
      contrib/proto/core/v1 has the messages of skv2's core.proto, such as ObjectRef, ObjectSelector and Status, with the same JSON and wire
      form, for a .proto file to import. skein gen gives deep copies and JSON methods to a package of messages that has no kinds.
    issueLink: https://github.com/skein/skein/issues/20
