//go:build !unix

package fleettest

import "syscall"

func ownGroup() *syscall.SysProcAttr { return nil }
