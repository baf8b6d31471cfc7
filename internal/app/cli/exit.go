package cli

import (
	"errors"
	"fmt"
	"strings"
)

// The exit statuses besides 0.
const (
	exitFailure = 1
	// exitProblems is for a whole answer that reports a problem.
	exitProblems = 2
	// exitPartial is for an answer that lacks something, such as a cluster.
	exitPartial = 3
)

// exitError is an error with an exit status of its own.
type exitError struct {
	error
	status int
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	return exitFailure
}

// partialAnswer is what a command returns after it has printed an answer that lacks the clusters. It is nil if there are none.
func partialAnswer(clusters []string) error {
	if len(clusters) == 0 {
		return nil
	}
	return exitError{fmt.Errorf("the answer is partial, since these clusters cannot be read: %s", cell(strings.Join(clusters, ", "))), exitPartial}
}
