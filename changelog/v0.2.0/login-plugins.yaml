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
    issueLink: https://github.com/skein/skein/issues/18
  - type: BREAKING_CHANGE
    description: >-
      A member's login plugin, which kubeconfig.Options.InsecureAllowExec or --insecure-allow-exec lets run, gets no terminal and no standard input,
      also under skein watch and skein cluster list. One that asks for a password or a code there fails, as does interactiveMode: Always. Device codes and browser logins work.
      To upgrade: log in by hand first, such as with kubectl on the same kubeconfig, so that the plugin has cached its credentials, and change Always to IfAvailable.
    issueLink: https://github.com/skein/skein/issues/18
