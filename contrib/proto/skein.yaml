# The deep copies and JSON methods of the messages. make generate writes them.
packages:
  - package: ./core/v1
