package cache

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
)

// reply is the server's answer to a write that it has accepted. It is taken from the transport,
// since controller-runtime's client does not hand over the answer to a delete.
type reply struct {
	accepted bool
	body     bytes.Buffer
	decoded  map[string]any
}

// replyKey has, in a request's context, the reply to fill.
type replyKey struct{}

type replyRecorder struct{ next http.RoundTripper }

func (t replyRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if r, wanted := req.Context().Value(replyKey{}).(*reply); wanted && err == nil && resp.StatusCode < http.StatusMultipleChoices {
		r.accepted = true
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, &r.body), resp.Body}
	}
	return resp, err
}

// WrappedRoundTripper implements net.RoundTripperWrapper of k8s.io/apimachinery.
func (t replyRecorder) WrappedRoundTripper() http.RoundTripper { return t.next }

// replyMetadata is the metadata of a reply, which is an object, a list of them or a Status.
type replyMetadata struct {
	metav1.PartialObjectMetadata
	Items   []metav1.PartialObjectMetadata
	Details *metav1.StatusDetails
}

const statusKind = "Status"

// protobuf returns nil if the reply is in another encoding.
func (r *reply) protobuf() (*runtime.Unknown, error) {
	encoded, found := bytes.CutPrefix(r.body.Bytes(), []byte(protobufPrefix))
	if !found {
		return nil, nil
	}
	envelope := &runtime.Unknown{}
	return envelope, envelope.Unmarshal(encoded)
}

func (r *reply) metadata(isList bool) (m replyMetadata, err error) {
	envelope, err := r.protobuf()
	if err != nil {
		return m, err
	}
	if envelope == nil {
		return r.jsonMetadata(isList)
	}
	// In Kubernetes' protobuf, every object and every list has its metadata and its items under the same field numbers.
	switch m.APIVersion, m.Kind = envelope.APIVersion, envelope.Kind; {
	case m.Kind == statusKind:
		var status metav1.Status
		err = status.Unmarshal(envelope.Raw)
		m.Details = status.Details
	case isList:
		var list metav1.PartialObjectMetadataList
		err = list.Unmarshal(envelope.Raw)
		m.Items = list.Items
	default:
		err = m.Unmarshal(envelope.Raw)
	}
	return m, err
}

// jsonMetadata reads items and details only where it expects them, since a custom kind may have fields of those names.
func (r *reply) jsonMetadata(isList bool) (m replyMetadata, err error) {
	err = json.Unmarshal(r.body.Bytes(), &m.PartialObjectMetadata)
	if err == nil && (isList || m.Kind == statusKind) {
		err = json.Unmarshal(r.body.Bytes(), &m)
	}
	return m, err
}

// content returns the whole reply, which is empty if it cannot be read.
func (r *reply) content() map[string]any {
	if r.decoded == nil {
		if encoded, err := r.asJSON(); err != nil || json.Unmarshal(encoded, &r.decoded) != nil {
			r.decoded = map[string]any{}
		}
	}
	return r.decoded
}

// item returns one item of a list, or nil if it cannot be read.
func (r *reply) item(n int) map[string]any {
	if items, ok := r.content()["items"].([]any); ok && n < len(items) {
		if item, ok := items[n].(map[string]any); ok {
			return item
		}
	}
	return nil
}

// asJSON returns the whole reply.
func (r *reply) asJSON() ([]byte, error) {
	envelope, err := r.protobuf()
	if envelope == nil || err != nil {
		return r.body.Bytes(), err
	}
	obj, gvk, err := builtin.Codecs.UniversalDeserializer().Decode(r.body.Bytes(), nil, nil)
	if err != nil {
		return nil, fmt.Errorf("decoding the reply to a write: %w", err)
	}
	obj.GetObjectKind().SetGroupVersionKind(*gvk)
	return json.Marshal(obj)
}
