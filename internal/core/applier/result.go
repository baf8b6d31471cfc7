package applier

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Result is what Apply did.
type Result struct {
	// Object is the latest known state, or nil if the name is free. It is also set after an error.
	Object           *unstructured.Unstructured
	Written, Created bool
}

// Reasons why an object cannot be written yet. They are no failures.
var (
	ErrTerminating = errors.New("it is being deleted, and is made again when it has gone")
	ErrNoNamespace = errors.New("its namespace does not exist, or is being deleted")
	ErrNoOwner     = errors.New("its owner has not been created")
)

// DampedError means that a repair was put off, because the last ones came too fast.
type DampedError struct{ Delay time.Duration }

func (DampedError) Error() string {
	return "something on the cluster keeps changing it, so its repairs are spaced out"
}

// IsWaiting reports whether err says that an object cannot be written until something else has happened on its cluster.
func IsWaiting(err error) bool {
	return errors.Is(err, ErrTerminating) || errors.Is(err, ErrNoNamespace) || errors.Is(err, ErrNoOwner)
}
