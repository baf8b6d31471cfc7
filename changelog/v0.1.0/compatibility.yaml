changelog:
  - type: NEW_FEATURE
    description: >-
      Later releases keep the Go API, the commands and the stored formats of this one. docs/compatibility.md
      says what that covers and how it is checked.
    issueLink: https://github.com/skein/skein/issues/9
