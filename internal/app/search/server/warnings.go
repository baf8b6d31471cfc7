package server

import (
	"fmt"
	"net/http"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/util/redact"
)

const (
	maxListed = 10
	// persistentWarning is the code that Kubernetes' clients show.
	persistentWarning = 299
)

// warnings say why an answer may have less than the caller expects.
func (a *api) warnings(req *request, kind *catalog.Kind, view *catalog.View) (messages []string) {
	for _, gap := range view.Gaps[:min(len(view.Gaps), maxListed)] {
		messages = append(messages, gap.String())
	}
	if more := len(view.Gaps) - maxListed; more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more are stale or missing", more))
	}
	resource := req.resource.GroupResource()
	switch {
	case view.Clusters() == 0:
		messages = append(messages, fmt.Sprintf("the ResourceRegistries for %s select no cluster", resource))
	case !view.Served:
		messages = append(messages, fmt.Sprintf("no cluster that a ResourceRegistry selects serves %s", resource))
	case len(view.Partial) > 0:
		messages = append(messages, fmt.Sprintf("%s are cached from only some namespaces of %s", resource, truncateList(view.Partial)))
	}
	for _, other := range a.catalog.OtherVersions(kind) {
		messages = append(messages, fmt.Sprintf("%s are also cached at version %s, which this has not searched", resource, other.GVK.Version))
	}
	return messages
}

func truncateList(names []string) string {
	if len(names) <= maxListed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
}

// warn puts messages where kubectl and client-go show them.
func warn(header http.Header, messages []string) error {
	for _, message := range messages {
		value, err := utilnet.NewWarningHeader(persistentWarning, "", redact.Printable(message))
		if err != nil {
			return err
		}
		header.Add("Warning", value)
	}
	return nil
}
