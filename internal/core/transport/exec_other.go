//go:build !unix

package transport

import "os/exec"

// isolate has no process groups to use here, so the end of a plugin's context kills the plugin alone.
func isolate(*exec.Cmd) {}
