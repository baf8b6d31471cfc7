package content

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/origin"
)

// WriteStatus stores wanted's status, which was worked out from base, unless the server has it already.
// It returns the object as it was written, or nil if there was no need.
//
// Changes to the server's copy since base are kept. If one is to the status or the spec, wanted's
// status may be out of date, and the error is a conflict.
func WriteStatus(ctx context.Context, c client.Client, base, wanted client.Object) (written client.Object, err error) {
	current := base
	for range retry.DefaultRetry.Steps {
		if Same(current, wanted, Status) {
			return nil, nil
		}
		if written, err = withStatus(current, wanted); err != nil {
			return nil, err
		}
		conflict := origin.Strip(c).Status().Update(ctx, written)
		if !apierrors.IsConflict(conflict) {
			return written, conflict
		}
		if current, err = Live(ctx, c, base); err != nil {
			return nil, err
		}
		overtaken := current.GetUID() != base.GetUID() || !Same(current, base, Body) || !Same(current, base, Status)
		if err = conflict; overtaken && !Same(current, wanted, Status) {
			break
		}
	}
	return nil, err
}

func withStatus(obj, statusOf client.Object) (client.Object, error) {
	fields, err := Of(obj)
	if err != nil {
		return nil, err
	}
	source, err := Of(statusOf)
	if err != nil {
		return nil, err
	}
	fields["status"] = source["status"]
	return As(obj, fields)
}
