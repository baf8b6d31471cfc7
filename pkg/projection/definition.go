package projection

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

const projectionKind = "CustomResourceProjection"

// definition is a projection as it was written.
type definition struct {
	*v1alpha1.CustomResourceProjection
	// unreadable is set if it could not be decoded. Only its name, group, version and plural are known then.
	unreadable error
	// lastValid is from the status, which a file does not have.
	lastValid *v1alpha1.ProjectionSpec
}

func decode(document yaml.Document) definition {
	obj := document.Object
	decoded, err := yaml.DecodeInput[v1alpha1.CustomResourceProjection](document, v1alpha1.SchemeGroupVersion.WithKind(projectionKind))
	if err == nil {
		return definition{CustomResourceProjection: decoded}
	}
	declared := func(name string) string {
		return rowmap.Text(rowmap.At(obj.Object, []string{"spec", "resource", name}))
	}
	return definition{CustomResourceProjection: &v1alpha1.CustomResourceProjection{
		ObjectMeta: metav1.ObjectMeta{Name: obj.GetName(), UID: obj.GetUID(), Generation: obj.GetGeneration(), CreationTimestamp: obj.GetCreationTimestamp()},
		Spec:       v1alpha1.ProjectionSpec{Resource: v1alpha1.Resource{Group: declared("group"), Version: declared("version"), Plural: declared("plural")}},
	}, unreadable: err}
}

// declared is the resource that the projection wants to serve.
func (d definition) declared() schema.GroupVersionResource {
	r := d.Spec.Resource
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Plural}
}
