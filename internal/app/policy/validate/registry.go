package validate

import (
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	search "github.com/skein/skein/api/search/v1alpha1"
)

// Registry checks a ResourceRegistry, which selects clusters and kinds as a policy does.
func Registry(spec *search.ResourceRegistrySpec) field.ErrorList {
	path := field.NewPath("spec")
	errs := slices.Concat(
		clusterAffinity(&spec.TargetCluster, path.Child("targetCluster")),
		each(spec.ResourceSelectors, maxItems, path.Child("resourceSelectors"), func(selector *search.ResourceSelector, path *field.Path) field.ErrorList {
			return slices.Concat(
				apiVersion(selector.APIVersion, path.Child("apiVersion")),
				kind(selector.Kind, path.Child("kind")),
				selectedNamespace(selector.Namespace, "", path.Child("namespace")),
			)
		}),
	)
	if len(spec.ResourceSelectors) == 0 {
		errs = append(errs, field.Required(path.Child("resourceSelectors"), "name at least one kind"))
	}
	if store := spec.BackendStore; store != nil && store.OpenSearch != nil {
		errs = append(errs, openSearch(store.OpenSearch, path.Child("backendStore", "openSearch"))...)
	}
	return errs
}

func openSearch(backend *search.OpenSearch, path *field.Path) field.ErrorList {
	ref := backend.SecretRef
	errs := slices.Concat(
		each(backend.Addresses, maxTerms, path.Child("addresses"), address),
		invalid(path.Child("secretRef", "namespace"), ref.Namespace, validation.IsDNS1123Label(ref.Namespace)...),
		invalid(path.Child("secretRef", "name"), ref.Name, validation.IsDNS1123Subdomain(ref.Name)...),
	)
	if len(backend.Addresses) == 0 {
		errs = append(errs, field.Required(path.Child("addresses"), "give at least one, such as https://opensearch:9200"))
	}
	return errs
}

// address does not repeat the value, which may hold a password.
func address(value *string, path *field.Path) field.ErrorList {
	var problem string
	switch parsed, err := url.Parse(*value); {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		problem = "must be an http or https URL with a host"
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		problem = "must have no user, password, query or fragment; credentials go in the Secret"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(path, field.OmitValueType{}, problem)}
}
