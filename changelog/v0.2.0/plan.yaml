changelog:
  - type: NEW_FEATURE
    description: >-
      skein plan --live lists each copy that an edit would create, update, move, hold, delete or release, to the end of each move.
      The list is on standard error, or under the key changes of -o json and -o yaml.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      skein plan --live merges a document into an object that has been applied before, as kubectl apply does. What kubectl scale, kubectl
      patch or a controller has added no longer counts as removed.
    issueLink: https://github.com/skein/skein/issues/20
  - type: BREAKING_CHANGE
    description: >-
      skein plan and the data source skein_plan run overrides as the hub does, on an object with the API server's defaults. A printed
      object changes only where that gives another result. If you apply the output to members yourself, compare it before and after
      the upgrade, as tofu plan does, and keep it as it was in these ways.
      If an override gives a tag to an image that has none or latest, the object now has imagePullPolicy Always, which restarts its
      Pods; set imagePullPolicy in the template. Do the same for any default that follows an overridden field, such as a Service's
      targetPort, or the completions of a Job whose parallelism is overridden.
      If an override replaces /spec/strategy/type with Recreate, the object now also has rollingUpdate, which a member refuses; replace
      all of /spec/strategy instead, and likewise an updateStrategy or a Service's type with the fields that depend on it.
      An override of a path below /stringData now fails; use /data and a base64 value.
      A Job with no labels now has those of its Pods, and policies select it by them; give it a label of its own to prevent that.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      In skein plan and skein_plan, an override may replace or remove a default of a Pod spec, a workload, a Service or a Secret. In
      another kind, a path that does not exist is a warning.
      Other kinds of Karmada's, such as ClusterTaintPolicy, are left out with a warning. Misspelt names come with the nearest ones, and
      overriders that changed nothing share one line.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      If the overrides leave a field with the wrong type, skein plan fails, and on the hub the copy is OverrideFailed. Such a copy used to
      pass the plan and be refused by the member.
    issueLink: https://github.com/skein/skein/issues/20
  - type: BREAKING_CHANGE
    description: >-
      A Lazy policy no longer orders its changes and a template's edits by resource versions, which have no order between resources.
      An edit puts the change in force if the controller has already seen the change, or if the API server's times show that the edit came
      later. Otherwise a template that has copies stays where it is until one more edit, as it may when one kubectl apply writes both.
      In a script that changes a Lazy policy and then a template, wait in between until the Placement's status.basis.awaitedPolicy is
      the policy's UID/GENERATION.
    issueLink: https://github.com/skein/skein/issues/20
