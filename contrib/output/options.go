package output

import (
	"errors"
	"slices"
	"time"

	"github.com/skein/skein/internal/kind"
)

// Input is something that an output was translated from. Every input snapshot is one.
type Input interface {
	// MissingClusters returns the clusters whose objects the translation should have seen, and has not.
	MissingClusters() []string
}

// NoInput is the [Input] of an output that depends on no cluster's objects.
type NoInput struct{}

// MissingClusters returns none.
func (NoInput) MissingClusters() []string { return nil }

// OutputOpts configure one [Applier.Apply]. Only Inputs is required.
type OutputOpts struct { //nolint:revive // The name is skv2's.
	// Inputs are the snapshots that the output was translated from, or else [NoInput].
	// While one of them lacks a cluster, nothing is pruned that this cluster might have asked for.
	Inputs []Input

	// Clusters selects the clusters to write and prune, by name. The default is all.
	Clusters func(cluster string) bool

	// Overwrite takes over an object of an output's name that lacks the owner labels. By default that is an error.
	Overwrite bool

	// FieldManager is the name under which fields are applied. The default is "skein".
	// A field that was applied under another name stays when it is left out.
	FieldManager string

	// Timeout bounds the work on each cluster. What is left is an error, and the next apply goes on from there. The default is 10 s.
	Timeout time.Duration

	// Workers is how many objects of one cluster are written at once. The default is 8.
	Workers int

	// ErrHandler, if set, is told of each failure too.
	ErrHandler ErrorHandler
}

const defaultFieldManager = "skein"

func (o OutputOpts) validate() error {
	switch {
	case len(o.Inputs) == 0:
		return errors.New("option Inputs is required: list the snapshots that the output was translated from, or output.NoInput{}")
	case slices.ContainsFunc(o.Inputs, kind.IsNil):
		return errors.New("one of Inputs is nil")
	case o.Timeout < 0 || o.Workers < 0:
		return errors.New("options Timeout and Workers cannot be negative")
	}
	return nil
}

func (o OutputOpts) missingClusters() (missing []string) {
	for _, input := range o.Inputs {
		missing = append(missing, input.MissingClusters()...)
	}
	return missing
}
