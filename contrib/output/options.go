package output

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/internal/kube/kind"
)

// OutputOpts configure one apply. Only Inputs is required.
type OutputOpts struct { //nolint:revive // The name is skv2's.
	// Inputs are the snapshots that the output was translated from, or else [NoInput].
	// While one of them lacks a cluster, nothing is pruned that this cluster might have asked for.
	Inputs []Input

	// Clusters selects the clusters to write and prune, by name. The default is all.
	Clusters func(cluster string) bool

	// Overwrite takes over an object of an output's name that lacks the owner labels. By default that is an error.
	Overwrite bool

	// WriteStatus selects the outputs whose status is written too, which needs patch on that subresource. The default is none.
	// Like Recreate, it is called concurrently, also after the apply has returned, and must not change its argument. See [Is].
	WriteStatus func(output client.Object) bool

	// Recreate selects the outputs that are deleted and created again when an immutable field changes. By default that is an error.
	// Whatever the old object holds or owns goes with it.
	Recreate func(output client.Object) bool

	// Results puts each output's result into the [Report].
	Results bool

	// FieldManager is the name under which fields are applied. The default is "skein".
	// A field that was applied under another name stays when it is left out.
	FieldManager string

	// Timeout is how long the work on one kind of one cluster may go without an answer. Where that has happened in the
	// last minute, it is a tenth. The default is 10 s. To bound a whole call, give its context a deadline.
	Timeout time.Duration

	// PendingAfter is how long a cluster may go without progress before it gets [ErrPending], and the call returns without it.
	// The default is 1 s. A program that applies once and exits should set it above Timeout.
	PendingAfter time.Duration

	// Workers is how many objects of one cluster are written at once. The default is 8.
	Workers int

	// ErrHandler, if set, is told of each failure too.
	ErrHandler ErrorHandler
}

// Is selects the outputs of one Go type, as in Recreate: output.Is[*corev1.Service].
func Is[T client.Object](output client.Object) bool {
	_, is := output.(T)
	return is
}

const (
	defaultFieldManager = "skein"
	defaultTimeout      = 10 * time.Second
	defaultPendingAfter = time.Second
)

func (o OutputOpts) validate() error {
	switch {
	case len(o.Inputs) == 0:
		return errors.New("option Inputs is required: list the snapshots that the output was translated from, or output.NoInput{}")
	case slices.ContainsFunc(o.Inputs, kind.IsNil):
		return errors.New("one of Inputs is nil")
	case o.Timeout < 0 || o.PendingAfter < 0 || o.Workers < 0:
		return errors.New("options Timeout, PendingAfter and Workers cannot be negative")
	}
	return nil
}

func (o OutputOpts) withDefaults() OutputOpts {
	o.FieldManager, o.PendingAfter = cmp.Or(o.FieldManager, defaultFieldManager), cmp.Or(o.PendingAfter, defaultPendingAfter)
	o.Timeout, o.Workers = cmp.Or(o.Timeout, defaultTimeout), cmp.Or(o.Workers, fanout.DefaultWorkers)
	none := func(client.Object) bool { return false }
	if o.WriteStatus == nil {
		o.WriteStatus = none
	}
	if o.Recreate == nil {
		o.Recreate = none
	}
	return o
}
