//go:build unix

package fleettest

import "syscall"

// ownGroup keeps a process out of reach of signals that are sent to the test's process group.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
