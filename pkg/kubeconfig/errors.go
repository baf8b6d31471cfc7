package kubeconfig

import "fmt"

// Reasons of an [Error].
const (
	ReasonMissingKey  = "MissingKey"
	ReasonEmpty       = "EmptyKubeconfig"
	ReasonOversized   = "OversizedKubeconfig"
	ReasonMalformed   = "MalformedKubeconfig"
	ReasonUnsafe      = "UnsafeKubeconfig"
	ReasonInvalidName = "InvalidClusterName"
)

// Error says why a Secret or a kubeconfig cannot be used.
type Error struct {
	// Reason is one of the Reason constants.
	Reason string
	// Message gives the cause and the remedy.
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorf(reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
