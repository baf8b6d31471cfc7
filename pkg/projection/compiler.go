package projection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/plan"
)

// Compiler says where a projection may get its DSN. Whoever can write a projection can run any SQL with every DSN that is allowed here.
type Compiler struct {
	// SecretNamespaces are where its Secret may be: the Service's namespace by default, and anywhere with metav1.NamespaceAll.
	SecretNamespaces []string
	// InsecureAllowUnlabelledSecrets reads a Secret that lacks v1alpha1.AllowProjectionLabel.
	InsecureAllowUnlabelledSecrets bool
	// LookupDSN takes the place of Secrets. It is called at each compilation, concurrently, and its error is shown in the status.
	// Kubernetes' NotFound error or an empty DSN ends access, as a deleted Secret does. After any other error the previous DSN stays in use.
	LookupDSN func(secret v1alpha1.SecretReference, key string) (string, error)
}

// Validate checks all of a projection that can be checked without its database. A borrowed schema is looked for among crds,
// and is passed over with a warning if it is not there. The error names each field that is wrong.
func Validate(ctx context.Context, projection *v1alpha1.CustomResourceProjection, crds ...*apiextensionsv1.CustomResourceDefinition) (warnings []string, err error) {
	var borrowed *apiextensionsv1.JSONSchemaProps
	if from := projection.Spec.Resource.SchemaFrom; from != nil {
		at := slices.IndexFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Name == from.Name })
		if at < 0 {
			warnings = append(warnings, fmt.Sprintf("spec.resource.schemaFrom: the CRD %s was not given, so the mapping was not checked against its schema", from.Name))
		} else if borrowed, err = plan.Borrow(projection.Spec.Resource, crds[at]); err != nil {
			return nil, err
		}
	}
	compiled, err := compile(ctx, projection, borrowed)
	if err != nil {
		return nil, err
	}
	for _, warning := range compiled.Warnings {
		warnings = append(warnings, warning.Message)
	}
	return append(warnings, compiled.Hints...), nil
}

func compile(ctx context.Context, projection *v1alpha1.CustomResourceProjection, borrowed *apiextensionsv1.JSONSchemaProps) (*plan.Plan, error) {
	if errs := validation.IsDNS1123Subdomain(projection.Name); len(errs) > 0 {
		return nil, plan.Invalid{field.Invalid(field.NewPath("metadata", "name"), projection.Name, errs[0])}
	}
	return plan.Compile(ctx, projection.Spec, borrowed)
}

// config is everything that a served projection is built from.
type config struct {
	plan *plan.Plan
	dsn  string
}

func (r config) equal(other config) bool {
	return r.dsn == other.dsn && equality.Semantic.DeepEqual(r.plan.Spec, other.plan.Spec) && equality.Semantic.DeepEqual(r.plan.Schema.Props, other.plan.Schema.Props)
}

func (c Compiler) resolve(ctx context.Context, cluster dynamic.Interface, written definition) (r config, err error) {
	if written.unreadable != nil {
		return r, written.unreadable
	}
	borrowed, err := borrow(ctx, cluster, written.Spec.Resource)
	if err != nil {
		return r, err
	}
	if r.plan, err = compile(ctx, written.CustomResourceProjection, borrowed); err != nil {
		return r, err
	}
	if r.dsn, err = c.dsn(ctx, cluster, r.plan.Spec.DataSource); err != nil {
		return r, fmt.Errorf("spec.dataSource.secretRef: %w", err)
	}
	return r, nil
}

var errBorrowing = errors.New("the CRD cannot be read")

func borrow(ctx context.Context, cluster dynamic.Interface, resource v1alpha1.Resource) (*apiextensionsv1.JSONSchemaProps, error) {
	from, path := resource.SchemaFrom, field.NewPath("spec", "resource", "schemaFrom")
	switch {
	case from == nil, from.Name == "", resource.Schema != nil:
		return nil, nil
	case cluster == nil:
		return nil, plan.Invalid{field.Forbidden(path, "there is no cluster to borrow from")}
	case len(validation.IsDNS1123Subdomain(from.Name)) > 0:
		return plan.Borrow(resource, nil)
	}
	crds := cluster.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	crd, err := get[apiextensionsv1.CustomResourceDefinition](ctx, crds, from.Name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, errBorrowing, err)
	}
	return plan.Borrow(resource, crd)
}

// noDSNError means that a Secret definitely gives no DSN, as opposed to a failure to read it.
type noDSNError struct{ error }

func (c Compiler) dsn(ctx context.Context, cluster dynamic.Interface, source v1alpha1.DataSource) (dsn string, err error) {
	if c.LookupDSN == nil {
		dsn, err = c.readSecret(ctx, cluster, source)
	} else if dsn, err = c.LookupDSN(source.SecretRef, source.DSNKey); apierrors.IsNotFound(err) {
		err = noDSNError{err}
	}
	// A Secret that is made from a file or with echo ends in a newline.
	if dsn = strings.TrimSpace(dsn); err == nil && dsn == "" {
		err = noDSNError{errors.New("the DSN is empty")}
	}
	return dsn, err
}

func (c Compiler) readSecret(ctx context.Context, cluster dynamic.Interface, source v1alpha1.DataSource) (string, error) {
	ref := source.SecretRef
	if !slices.Contains(c.SecretNamespaces, ref.Namespace) && !slices.Contains(c.SecretNamespaces, metav1.NamespaceAll) {
		return "", fmt.Errorf("the namespace %s is not among those that Secrets are read from: %s", ref.Namespace, strings.Join(c.SecretNamespaces, ", "))
	}
	name := ref.Namespace + "/" + ref.Name
	secret, err := get[corev1.Secret](ctx, cluster.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(ref.Namespace), ref.Name)
	switch {
	case err != nil:
		return "", fmt.Errorf("the Secret %s cannot be read: %w", name, err)
	case secret == nil:
		return "", noDSNError{fmt.Errorf("the Secret %s is not found", name)}
	case secret.Labels[v1alpha1.AllowProjectionLabel] != "true" && !c.InsecureAllowUnlabelledSecrets:
		return "", noDSNError{fmt.Errorf("the Secret %s lacks the label %s=true", name, v1alpha1.AllowProjectionLabel)}
	case len(secret.Data[source.DSNKey]) == 0:
		return "", noDSNError{fmt.Errorf("the Secret %s has no DSN in the key %s", name, source.DSNKey)}
	default:
		return string(secret.Data[source.DSNKey]), nil
	}
}
