package server

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/util/suggest"
)

// explain turns the catalog's errors into API errors.
func (a *api) explain(req *request, err error) error {
	if errors.Is(err, catalog.ErrExpired) {
		return apierrors.NewResourceExpired(err.Error())
	}
	if missing, ok := errors.AsType[*catalog.NotCachedError](err); ok {
		remedy := "add it to the resourceSelectors of one whose targetCluster selects the clusters"
		if missing.Cluster != "" {
			remedy = "check the cluster's name, or " + remedy
			if known := a.catalog.Clusters(); !slices.Contains(known, missing.Cluster) {
				remedy += suggest.Hint(missing.Cluster, known)
			}
		}
		return refuse(http.StatusNotFound, metav1.StatusReasonNotFound, "no ResourceRegistry caches %s of %s%s; %s",
			req.resource.Resource, req.resource.GroupVersion(), missing.Where(), remedy)
	}
	return err
}

func refuse(code int32, reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}
