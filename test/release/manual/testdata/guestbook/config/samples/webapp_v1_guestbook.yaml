apiVersion: webapp.example.com/v1
kind: Guestbook
metadata:
  name: guestbook-sample
spec:
  greeting: Hello
