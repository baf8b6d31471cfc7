package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
)

// matching returns a check for a name of up to 63 characters.
func matching(pattern string) func(string) []string {
	compiled := regexp.MustCompile("^" + pattern + "$")
	return func(name string) []string {
		if len(name) > validation.DNS1123LabelMaxLength || !compiled.MatchString(name) {
			return []string{"must match " + pattern + ", in at most 63 characters"}
		}
		return nil
	}
}

// InDomain reports whether a group is a domain, or is under it.
func InDomain(group, domain string) bool {
	return group == domain || strings.HasSuffix(group, "."+domain)
}

func checkGroup(group string) []string {
	reserved := []string{"apps", "batch", "autoscaling", "policy", "extensions", v1alpha1.SchemeGroupVersion.Group}
	if slices.Contains(reserved, group) || InDomain(group, "k8s.io") || InDomain(group, "kubernetes.io") {
		return []string{"is reserved"}
	}
	return validation.IsDNS1123Subdomain(group)
}

// CanServe reports whether a projection may have a group and a version.
func CanServe(version schema.GroupVersion) bool {
	return len(checkGroup(version.Group)) == 0 && len(validation.IsDNS1035Label(version.Version)) == 0
}

func (c *compiler) resource(path *field.Path) {
	r := &c.Spec.Resource
	capitalized, lower := matching(`[A-Z][A-Za-z0-9]*`), matching(`[a-z][a-z0-9]*`)
	c.text(path.Child("group"), r.Group, checkGroup)
	c.text(path.Child("version"), r.Version, matching(`v[0-9]+((alpha|beta)[0-9]+)?`))
	c.text(path.Child("kind"), r.Kind, capitalized)
	c.text(path.Child("plural"), r.Plural, lower)
	if r.ListKind != "" {
		c.text(path.Child("listKind"), r.ListKind, capitalized)
		c.forbidIf(r.ListKind == r.Kind, path.Child("listKind"), "must differ from kind")
	}
	if r.Singular != "" {
		c.text(path.Child("singular"), r.Singular, lower)
	}
	for n, name := range r.ShortNames {
		c.text(path.Child("shortNames").Index(n), name, lower)
	}
	for n, name := range r.Categories {
		c.text(path.Child("categories").Index(n), name, validation.IsDNS1035Label)
	}
	oneOf(c, path.Child("scope"), r.Scope, apiextensionsv1.NamespaceScoped, apiextensionsv1.ClusterScoped)
	r.ListKind, r.Singular = cmp.Or(r.ListKind, r.Kind+"List"), cmp.Or(r.Singular, strings.ToLower(r.Kind))
	version := schema.GroupVersion{Group: r.Group, Version: r.Version}
	c.Kind, c.Resource = version.WithKind(r.Kind), version.WithResource(r.Plural)

	for n, column := range r.AdditionalPrinterColumns {
		c.printerColumn(path.Child("additionalPrinterColumns").Index(n), column)
	}
	c.selectableFields(path.Child("selectableFields"))
	c.scale(path.Child("subresources", "scale"))
}

func (c *compiler) printerColumn(path *field.Path, column apiextensionsv1.CustomResourceColumnDefinition) {
	internal := apiextensions.CustomResourceColumnDefinition(column)
	errs := crdvalidation.ValidateCustomResourceColumnDefinition(&internal, path)
	for _, fieldErr := range errs {
		fieldErr.Field = strings.Replace(fieldErr.Field, "JSONPath", "jsonPath", 1)
	}
	if _, err := tableconvertor.New([]apiextensionsv1.CustomResourceColumnDefinition{column}); err != nil && len(errs) == 0 {
		c.addError(field.Invalid(path.Child("jsonPath"), column.JSONPath, "is not a JSON path"))
	}
	c.addError(errs...)
}

// Steps splits a path such as .spec.customer or spec.customer.
func Steps(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func checkDottedPath(path string) []string {
	if !strings.HasPrefix(path, ".") || slices.Contains(Steps(path), "") || strings.ContainsAny(path, "[]*?@{} ") {
		return []string{"must be a plain path that starts with a dot, such as .spec.size"}
	}
	return nil
}

func (c *compiler) selectableFields(path *field.Path) {
	seen := map[string]bool{}
	for n, each := range c.Spec.Resource.SelectableFields {
		c.text(path.Index(n).Child("jsonPath"), each.JSONPath, checkDottedPath)
		if seen[each.JSONPath] {
			c.addError(field.Duplicate(path.Index(n).Child("jsonPath"), each.JSONPath))
		}
		seen[each.JSONPath] = true
		if isReserved(each.Column) || each.Column == Name || each.Column == Namespace {
			c.addError(errReserved(path.Index(n).Child("column"), each.Column))
		}
	}
}

func (c *compiler) scale(path *field.Path) {
	scale := c.Subresources().Scale
	if scale == nil {
		return
	}
	c.text(path.Child("specReplicasPath"), scale.SpecReplicasPath, func(replicas string) []string {
		mapped := slices.ContainsFunc(c.Spec.Mapping.Fields, func(each v1alpha1.Field) bool {
			return replicas == "."+each.Path || each.Type == v1alpha1.TypeJSON && strings.HasPrefix(replicas, "."+each.Path+".")
		})
		if errs := checkDottedPath(replicas); len(errs) > 0 || mapped {
			return errs
		}
		return []string{"must be mapped to a column in spec.mapping.fields"}
	})
	c.text(path.Child("statusReplicasPath"), scale.StatusReplicasPath, checkDottedPath)
	if scale.LabelSelectorPath != nil {
		c.text(path.Child("labelSelectorPath"), *scale.LabelSelectorPath, checkDottedPath)
	}
}
