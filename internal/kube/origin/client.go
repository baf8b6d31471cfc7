package origin

import (
	"bytes"
	"context"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Strip returns a client that does not send the annotation. The caller's object has it again afterwards.
func Strip(c client.Client) client.Client {
	if _, stripping := c.(stripper); stripping {
		return c
	}
	return stripper{c}
}

type stripper struct{ client.Client }

func (s stripper) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	defer hide(obj)()
	return s.Client.Create(ctx, obj, opts...)
}

func (s stripper) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	defer hide(obj)()
	return s.Client.Update(ctx, obj, opts...)
}

func (s stripper) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	defer Set(obj, Of(obj))
	return s.Client.Patch(ctx, obj, strippedPatch{patch}, opts...)
}

func (s stripper) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	defer hideInConfiguration(obj)()
	return s.Client.Apply(ctx, obj, opts...)
}

func (s stripper) Status() client.SubResourceWriter { return subresourceStripper{s.Client.Status()} }

func (s stripper) SubResource(name string) client.SubResourceClient {
	subresource := s.Client.SubResource(name)
	return struct {
		client.SubResourceReader
		client.SubResourceWriter
	}{subresource, subresourceStripper{subresource}}
}

// subresourceStripper is needed because the status endpoints of Kubernetes' own kinds accept changes to annotations.
type subresourceStripper struct{ client.SubResourceWriter }

// Create hides it in the body, since a Binding's annotations go onto its Pod.
func (s subresourceStripper) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	defer hide(body)()
	return s.SubResourceWriter.Create(ctx, obj, body, opts...)
}

func (s subresourceStripper) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	defer hide(obj)()
	if body := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts).SubResourceBody; body != nil {
		defer hide(body)()
	}
	return s.SubResourceWriter.Update(ctx, obj, opts...)
}

func (s subresourceStripper) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	defer Set(obj, Of(obj))
	return s.SubResourceWriter.Patch(ctx, obj, strippedPatch{patch}, opts...)
}

func (s subresourceStripper) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	defer hideInConfiguration(obj)()
	if body := (&client.SubResourceApplyOptions{}).ApplyOpts(opts).SubResourceBody; body != nil {
		defer hideInConfiguration(body)()
	}
	return s.SubResourceWriter.Apply(ctx, obj, opts...)
}

func hide(obj metav1.Object) (restore func()) {
	cluster := Of(obj)
	if cluster == "" {
		return func() {}
	}
	Set(obj, "")
	return func() { Set(obj, cluster) }
}

func hideInConfiguration(configuration runtime.ApplyConfiguration) (restore func()) {
	if untyped, ok := configuration.(metav1.Object); ok {
		return hide(untyped)
	}
	annotations := annotationsIn(configuration)
	if annotations == nil || (*annotations)[Annotation] == "" {
		return func() {}
	}
	cluster := (*annotations)[Annotation]
	*annotations = maps.Clone(*annotations)
	delete(*annotations, Annotation)
	return func() {
		// The server's reply has replaced the metadata.
		if annotations := annotationsIn(configuration); annotations != nil {
			meta := &metav1.ObjectMeta{Annotations: *annotations}
			Set(meta, cluster)
			*annotations = meta.Annotations
		}
	}
}

// annotationsIn returns the field of a generated apply configuration, or nil. No method reads it or takes a key out.
func annotationsIn(configuration runtime.ApplyConfiguration) *map[string]string {
	value := reflect.Indirect(reflect.ValueOf(configuration))
	if value.Kind() != reflect.Struct {
		return nil
	}
	declared, found := value.Type().FieldByName("Annotations")
	if !found {
		return nil
	}
	field, err := value.FieldByIndexErr(declared.Index)
	if err != nil || !field.CanAddr() { // It has no metadata.
		return nil
	}
	annotations, _ := reflect.TypeAssert[*map[string]string](field.Addr())
	return annotations
}

type strippedPatch struct{ client.Patch }

// Data takes the annotation out of the patch, and not out of obj. Where the patch's base has it too,
// that could turn the patch into "annotations": null, which deletes everyone's.
func (p strippedPatch) Data(obj client.Object) ([]byte, error) {
	data, err := p.Patch.Data(obj)
	if err != nil {
		return nil, err
	}
	return stripJSON(data)
}

// stripJSON takes the annotation out of an object or a merge patch. What is no JSON object is the caller's own text, and stays as it is.
func stripJSON(data []byte) ([]byte, error) {
	var fields map[string]any
	isObject := bytes.Contains(data, []byte(Annotation)) && json.Unmarshal(data, &fields) == nil
	if _, sets, _ := unstructured.NestedString(fields, "metadata", "annotations", Annotation); !isObject || !sets {
		return data, nil
	}
	unstructured.RemoveNestedField(fields, "metadata", "annotations", Annotation)
	return json.Marshal(fields)
}
