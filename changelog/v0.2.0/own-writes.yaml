changelog:
  - type: NEW_FEATURE
    description: >-
      After a write through a member's client, the process's next cached get or list shows it (G13). The read waits for the write's event,
      and asks the server if that is a second late. client.DisableReadYourWritesConsistency turns this off for one read or write.
    issueLink: https://github.com/skein/skein/issues/17
