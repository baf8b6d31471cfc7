package server

import (
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/search/catalog"
)

// maxProtobuf is client-go's default page size. It is a limit because, unlike JSON, a protobuf list is built whole in memory.
const maxProtobuf = 500

// protobufList returns an empty list if the response should be protobuf, and otherwise nil. Protobuf cannot carry gaps or custom kinds.
func protobufList(r *http.Request, gvk schema.GroupVersionKind, head Head, hits []catalog.Hit) client.ObjectList {
	if preferredType(r) != runtime.ContentTypeProtobuf || len(head.Gaps) > 0 || len(hits) > maxProtobuf {
		return nil
	}
	known, _ := builtin.Scheme.New(gvk.GroupVersion().WithKind(head.Kind)) // The error says only that it is a custom kind.
	list, _ := known.(client.ObjectList)
	return list
}

func writeProtobuf(w *response, list client.ObjectList, head Head, hits []catalog.Hit) error {
	items := make([]runtime.Object, len(hits))
	for n, hit := range hits {
		items[n] = hit.Result()
	}
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	list.GetObjectKind().SetGroupVersionKind(head.GroupVersionKind())
	list.SetResourceVersion(head.Metadata.ResourceVersion)
	list.SetContinue(head.Metadata.Continue)
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	return protobuf.NewSerializer(builtin.Scheme, builtin.Scheme).Encode(list, w)
}
