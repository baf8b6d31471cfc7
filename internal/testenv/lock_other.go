//go:build !unix

package testenv

import "os"

// tryLock takes no lock here. Processes may then repeat each other's work, which is safe.
func tryLock(*os.File) (bool, error) { return true, nil }
