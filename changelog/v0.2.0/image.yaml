changelog:
  - type: BREAKING_CHANGE
    description: >-
      The image is built with Go alone, and deploy/Dockerfile is gone. It needs no container engine and no base image, and a release has it as an archive for linux/amd64 and linux/arm64.
      To upgrade: replace docker build and docker push with "make push-image REPOSITORY=... TAG=...", or run "make image" and give its archive to docker load.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      The chart gives the projection server a writable /tmp, unless projection.volumeMounts has one. Without it, a SQLite query failed if it had to sort more than fits in SQLite's cache.
    issueLink: https://github.com/skein/skein/issues/20
  - type: NEW_FEATURE
    description: >-
      SKEIN_KUBERNETES_VERSION, such as 1.30, chooses the API server of fleettest and of skein dev up.
    issueLink: https://github.com/skein/skein/issues/20
