package origin

import (
	"context"
	"encoding/json"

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

func (s subresourceStripper) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	defer hide(obj)()
	return s.SubResourceWriter.Update(ctx, obj, opts...)
}

func (s subresourceStripper) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	defer Set(obj, Of(obj))
	return s.SubResourceWriter.Patch(ctx, obj, strippedPatch{patch}, opts...)
}

func hide(obj client.Object) (restore func()) {
	cluster := Of(obj)
	Set(obj, "")
	return func() { Set(obj, cluster) }
}

type strippedPatch struct{ client.Patch }

// Data hides the annotation only if the patch would carry it. Where the patch's base has it too,
// hiding it could turn the patch into "annotations": null, which deletes everyone's.
func (p strippedPatch) Data(obj client.Object) ([]byte, error) {
	data, err := p.Patch.Data(obj)
	// A patch of another form is the caller's own text, and is sent as it is.
	var merged struct {
		Metadata struct{ Annotations map[string]*string }
	}
	if err != nil || json.Unmarshal(data, &merged) != nil || merged.Metadata.Annotations[Annotation] == nil {
		return data, err
	}
	defer hide(obj)()
	return p.Patch.Data(obj)
}
