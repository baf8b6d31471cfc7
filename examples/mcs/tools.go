//go:build tools

package main

// This keeps SIG-Multicluster's conformance suite in go.mod, so that go test -c can build it.
import _ "sigs.k8s.io/mcs-api/conformance"
