changelog:
  - type: NEW_FEATURE
    description: >-
      kubeconfig.Options.AllowedPrograms, and the flag --allow-program, list the login plugins that a cluster Secret may run, with their
      leading arguments and variables. InsecureAllowExec still allows every program.
    issueLink: https://github.com/skein/skein/issues/18
  - type: FIX
    description: >-
      A member's login plugin runs for that cluster alone, and is killed after 2 minutes or when the cluster is removed. What it says is in the
      cluster's status, with credentials masked, and no longer on the process's standard error. A prompt shows with the reason WaitingForPlugin.
      The plugin gets no terminal, so one that reads from it must be run by hand first.
    issueLink: https://github.com/skein/skein/issues/18
