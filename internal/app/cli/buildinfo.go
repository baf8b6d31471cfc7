package cli

import "runtime/debug"

// Version is the version that Go stamped on the binary: a tag such as v0.1.0, or a pseudo-version for a
// commit between tags. It is "(devel)" where Go stamps none, as under go run.
func Version() string {
	if info, found := debug.ReadBuildInfo(); found && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
