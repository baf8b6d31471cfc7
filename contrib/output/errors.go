package output

import (
	"errors"
	"fmt"

	"github.com/hashicorp/go-multierror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/pkg/multicluster"
)

// ErrNotOwned means that an object of an output's name exists, and lacks the owner labels. See [OutputOpts].Overwrite.
var ErrNotOwned = errors.New("an object of that name exists, and lacks the owner labels")

// ErrPending means that a cluster has made no progress for [OutputOpts].PendingAfter, or has not caught up since it did.
// It is still written in the background, with the newest snapshot, until its connection ends. Apply again to learn the
// result, as a reconciler does when it returns the error.
var ErrPending = applier.ErrPending

// ErrorHandler is told of each failure of an apply, one at a time, before the apply returns. An object names its cluster.
type ErrorHandler interface {
	HandleWriteError(obj client.Object, err error)
	HandleDeleteError(obj client.Object, err error)
	// HandleListError is for every failure that is not one object's.
	HandleListError(err error)
}

// AppendingErrHandler is an [ErrorHandler] that collects the failures.
type AppendingErrHandler struct{ failures *multierror.Error }

// HandleWriteError implements [ErrorHandler].
func (h *AppendingErrHandler) HandleWriteError(_ client.Object, err error) { h.HandleListError(err) }

// HandleDeleteError implements [ErrorHandler].
func (h *AppendingErrHandler) HandleDeleteError(_ client.Object, err error) { h.HandleListError(err) }

// HandleListError implements [ErrorHandler].
func (h *AppendingErrHandler) HandleListError(err error) {
	h.failures = multierror.Append(h.failures, err)
}

// Errors returns the failures so far, or nil.
func (h *AppendingErrHandler) Errors() error { return h.failures.ErrorOrNil() }

type verb string

const (
	listing  verb = "listing"
	applying verb = "applying"
	pruning  verb = "pruning"
)

// objectError is a failure that concerns one object.
type objectError struct {
	verb verb
	kind objectset.Kind
	obj  client.Object
	err  error
}

func (e *objectError) Error() string {
	return fmt.Sprintf("%s %s %s: %v", e.verb, e.kind, client.ObjectKeyFromObject(e.obj), e.err)
}

func (e *objectError) Unwrap() error { return e.err }

// handle tells the ErrHandler of the failures, and returns them.
func (o OutputOpts) handle(failures *multierror.Error) error {
	if !kind.IsNil(o.ErrHandler) {
		for _, err := range failures.WrappedErrors() {
			callHandler(o.ErrHandler, err)
		}
	}
	return failures.ErrorOrNil()
}

func callHandler(handler ErrorHandler, err error) {
	failure, ofObject := errors.AsType[*objectError](err)
	where, ofCluster := errors.AsType[*multicluster.ClusterError](err)
	if !ofObject || !ofCluster {
		handler.HandleListError(err)
		return
	}
	obj := content.Copy(failure.obj)
	origin.Set(obj, where.Cluster)
	if failure.verb == pruning {
		handler.HandleDeleteError(obj, err)
	} else {
		handler.HandleWriteError(obj, err)
	}
}
