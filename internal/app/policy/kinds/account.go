package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/kube/content"
)

// These annotations on a ServiceAccount's copy list the entries that came from the hub. Without them, an entry that the hub has dropped could
// not be told from one that the member has added.
const (
	HubSecretsAnnotation     = "skein.dev/hub-secrets"
	HubPullSecretsAnnotation = "skein.dev/hub-image-pull-secrets"
)

func retainAccount(desired, live field) {
	shareList(desired, live, "secrets", HubSecretsAnnotation)
	shareList(desired, live, "imagePullSecrets", HubPullSecretsAnnotation)
}

// shareList adds the member's own entries to desired's list, and keeps the live order.
func shareList(desired, live field, key, annotation string) {
	wanted, record := desired.at(key), live.at("metadata", "annotations", annotation)
	if len(wanted.list()) == 0 && !record.present() {
		return // The list is the member's alone.
	}
	wantedNames, formerNames := names(wanted), strings.Split(record.text(), ",")
	// Even an empty list is sent, since an omitted one would stay if the member has ever written it.
	merged, seen := []any{}, map[string]bool{}
	for _, entry := range append(live.at(key).items(), wanted.items()...) {
		name := entry.at("name").text()
		switch i := slices.Index(wantedNames, name); {
		case seen[name]:
		case i >= 0:
			merged = append(merged, wanted.list()[i])
		case !slices.Contains(formerNames, name):
			merged = append(merged, runtime.DeepCopyJSONValue(entry.value))
		}
		seen[name] = true
	}
	desired.object()[key] = merged
	annotate(desired, annotation, strings.Join(wantedNames, ","))
}

func annotate(root field, key, value string) {
	if metadata := root.at("metadata").object(); metadata != nil && metadata["annotations"] == nil {
		metadata["annotations"] = content.Fields{}
	}
	if annotations := root.at("metadata", "annotations").object(); annotations != nil {
		annotations[key] = value
	}
}
