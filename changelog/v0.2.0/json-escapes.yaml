changelog:
  - type: FIX
    description: >-
      A configuration file that is JSON, and a JSON text that an override edits as YAML, may have any escape that JSON allows, such as a surrogate pair.
    issueLink: https://github.com/skein/skein/issues/18
