changelog:
  - type: BREAKING_CHANGE
    description: >-
      Deleting a namespace leaves its projected rows in the database, and no longer waits for the database. To have the rows deleted, at any
      size, upgrade the CRDs and set spec.namespaceDeletionPolicy to Delete.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A projection's write that changes or takes over another object is rolled back, and a create of one that exists gets 409. SQL that
      cannot be checked makes the projection invalid. Before you upgrade, run the new skein projection validate, and have each statement that may
      match several rows require both :namespace and :name.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A projection stops serving when its DSN's Secret is deleted, or loses its label or its DSN. Before you upgrade, restore the Secret of
      any projection whose reason is ServingPreviousConfiguration. To replace a Secret, update it in place.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      The cluster verifies the certificate that skein projection serve makes for itself. The account needs no new right. Old replicas undo
      the caBundle while they run, so some requests may get 503 during a rolling update. Remove a pair that an earlier release left in
      --cert-dir, since that is still served unverified. In the library, set APIServiceOptions.SelfSigned for the same; an empty CABundle
      means what it did.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      On a database that is not in UTC, a projection reads and writes MySQL's TIMESTAMP and DATETIME in the session's zone, and reads a
      creation or deletion time in PostgreSQL's timestamp without time zone in it too. UIDs, versions and what NOW() writes stay the same.
      If such columns hold UTC, as a DATETIME field that only the projection wrote does, add loc=UTC to a MySQL DSN or timezone=UTC to a
      PostgreSQL one before you upgrade.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      In a cluster, an edit of a projection is held if it changes the group, the kind or the objects' UIDs, or would show none of the
      objects, since the garbage collector would delete what they own. To make such an edit on purpose, use kubectl replace --force, or
      give a file's projection another name.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      A projection's last valid spec is kept in status.lastValid, serves after a restart, and follows its Secret while an edit is broken.
      Upgrade the CRDs to have it stored.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A mapped column that a projection's result lacks fails the read, where it gave an empty list, and an edit that brings it in leaves the
      previous version serving. A row that stops giving a valid object is no longer a deletion to open watches or to the garbage
      collector. If a list warns that the result has no column, correct the mapping.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      A projection's list with no limit is paged by the server if the SQL can page, so informers sync above maxRows and maxBytes.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      An apply that creates a projected row ignores its resourceVersion, as kube-apiserver does.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      An edit of a projection to a group that is not allowed leaves the previous version serving.
    issueLink: https://github.com/skein/skein/issues/15
