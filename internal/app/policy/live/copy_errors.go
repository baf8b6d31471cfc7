package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/util/redact"
)

// conflict is an object in the way that is not this hub's.
type conflict struct{ error }

// stateOf returns a copy's state after err. verb is the permission that the request needed.
func stateOf(err error, verb string, gvk schema.GroupVersionKind, namespace string) (placement.State, string) {
	_, isConflict := errors.AsType[conflict](err)
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	switch {
	case isConflict:
		return placement.StateConflict, err.Error()
	case errors.Is(err, transport.ErrNotConnected) || unanswered || errors.Is(err, context.DeadlineExceeded):
		return placement.StateUnreachable, "the cluster does not answer"
	case meta.IsNoMatchError(err):
		return placement.StateFailed, fmt.Sprintf("the cluster does not serve %s %s", gvk.GroupVersion(), gvk.Kind)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "): // As opposed to a quota or an admission policy.
		if namespace != "" {
			namespace = " in namespace " + namespace
		}
		return placement.StateForbidden, fmt.Sprintf("skein's account needs to %s %s%s: %s", verb, gvk.GroupKind(), namespace, redact.Message(err.Error()))
	case answered && gvk.GroupKind() == (schema.GroupKind{Kind: "Secret"}):
		return placement.StateFailed, redact.Message(rejectionOfSecret(answer.Status()))
	default:
		return placement.StateFailed, redact.Message(err.Error())
	}
}

// rejectionOfSecret leaves the server's words out, since they may quote the values.
func rejectionOfSecret(status metav1.Status) string {
	message := fmt.Sprintf("the cluster refuses it with %d %s", status.Code, http.StatusText(int(status.Code)))
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				message += fmt.Sprintf(", for %s in %s", cause.Type, cause.Field)
			}
		}
	}
	return message + "; its answer may quote the Secret, and is left out"
}
