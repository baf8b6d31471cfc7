// Package interop tests that skein's broker syncer shares a broker with Submariner's admiral, on real API servers.
package interop
