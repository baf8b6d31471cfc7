changelog:
  - type: BREAKING_CHANGE
    description: >-
      Every reader of YAML or JSON refuses a document that is nested more than 200 levels deep, has more than 300,000 keys and values,
      or has aliases that add more than 3 MiB. That includes kubeconfig.Parse, kubeconfig.Read and codegen.ReadConfig.
      Only a document whose kind ends in List may exceed an object's limits. A Secret with many aliases no longer uses up the process's memory; its cluster is Invalid.
      To upgrade: split a document that is refused. docs/command.md lists the limits.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      skein sync reads a config with many labels in linear time. Manifests whose lines end in CR alone are read.
      The command starts without a writable temporary folder; only dev up and gen need one.
    issueLink: https://github.com/skein/skein/issues/16
