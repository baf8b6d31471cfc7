changelog:
  - type: NEW_FEATURE
    description: >-
      terraform-provider-skein renders policies, quotas and ResourceRegistries as YAML, checks them at plan time,
      and returns their placements with the data source skein_plan.
    issueLink: https://github.com/skein/skein/issues/9
