changelog:
  - type: NEW_FEATURE
    description: >-
      Objects of every kind and form are cached compressed, and lists are read object by object, which cuts the heap and the peak at a start.
      Custom and unstructured objects are now decoded for each read, as built-in ones were. multicluster.Scope.KeepDecoded keeps one kind decoded.
    issueLink: https://github.com/skein/skein/issues/17
  - type: NEW_FEATURE
    description: What a cache transform writes is read back exactly, also an empty map and the fraction of a second.
    issueLink: https://github.com/skein/skein/issues/17
