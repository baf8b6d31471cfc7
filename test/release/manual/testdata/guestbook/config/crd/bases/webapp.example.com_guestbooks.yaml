apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: guestbooks.webapp.example.com
spec:
  group: webapp.example.com
  names: {kind: Guestbook, listKind: GuestbookList, plural: guestbooks, singular: guestbook}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: Ready, type: boolean, jsonPath: .status.ready}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {greeting: {type: string}}}
            status: {type: object, properties: {ready: {type: boolean}}}
