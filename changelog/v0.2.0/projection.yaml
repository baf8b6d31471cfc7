changelog:
  - type: BREAKING_CHANGE
    description: >-
      Deleting a namespace leaves its projected rows in the database, and no longer waits for the database. To have the rows deleted, at any
      size, upgrade the CRDs and set spec.namespaceDeletionPolicy to Delete.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A projection's write that changes another object is rolled back, and a create that would overwrite a row gets 409. SQL that cannot be
      checked makes the projection invalid. Before you upgrade, run the new skein projection validate, and have each statement that may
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
      MySQL sessions run in UTC, so TIMESTAMP columns give the right instants on any server. On a server in another zone, take two steps
      before you upgrade. If DATETIME columns hold local time, name the zone in the DSN's loc, or NOW() will write UTC into them. If rows
      own other objects and their UIDs are derived from a mapped creationTimestamp, store the present UIDs in a column and map it as uid;
      the corrected time changes a derived UID, and the garbage collector would delete what those rows own.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A mapped column that a projection's result lacks fails the read, where it gave an empty list, and an edit that brings it in leaves the
      previous version serving. A row that stops giving a valid object is no longer a deletion to watchers. If a list warns that the result
      has no column, correct the mapping.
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
