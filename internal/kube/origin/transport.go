package origin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
)

// StripTransport returns a transport that does not send the annotation, for clients such as a clientset that [Strip] cannot wrap.
func StripTransport(next http.RoundTripper) http.RoundTripper { return strippingTransport{next} }

type strippingTransport struct{ next http.RoundTripper }

func (t strippingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// A body that cannot be read twice is a stream, and no object.
	if req.GetBody == nil || req.ContentLength <= 0 {
		return t.next.RoundTrip(req)
	}
	body, err := io.ReadAll(req.Body)
	if err := errors.Join(err, req.Body.Close()); err != nil {
		return nil, fmt.Errorf("reading the request's body: %w", err)
	}
	if encoded, isProtobuf := bytes.CutPrefix(body, []byte(protobufPrefix)); !isProtobuf {
		body, err = stripJSON(body)
	} else if bytes.Contains(encoded, []byte(Annotation)) {
		body = append([]byte(protobufPrefix), stripProtobuf(encoded, rawField, metadataField, annotationsField)...)
	}
	if err != nil {
		return nil, err
	}
	stripped := req.WithContext(req.Context())
	stripped.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	stripped.Body, stripped.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return t.next.RoundTrip(stripped)
}

// WrappedRoundTripper implements net.RoundTripperWrapper of k8s.io/apimachinery.
func (t strippingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// In Kubernetes' protobuf, a prefix and a runtime.Unknown hold the object, whose first field is its ObjectMeta.
const (
	protobufPrefix = "k8s\x00"

	rawField         protowire.Number = 2
	metadataField    protowire.Number = 1
	annotationsField protowire.Number = 12
	keyField         protowire.Number = 1
)

// stripProtobuf returns message without the annotation's entry in the map at path. What it cannot parse stays as it is.
func stripProtobuf(message []byte, path ...protowire.Number) (stripped []byte) {
	key := protowire.AppendString(protowire.AppendTag(nil, keyField, protowire.BytesType), Annotation)
	for rest := message; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			return message
		}
		field := rest[:size]
		if rest = rest[size:]; number != path[0] || kind != protowire.BytesType {
			stripped = append(stripped, field...)
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(field)
		switch value, _ := protowire.ConsumeBytes(field[tagSize:]); {
		case len(path) > 1:
			stripped = protowire.AppendBytes(append(stripped, field[:tagSize]...), stripProtobuf(value, path[1:]...))
		case !bytes.HasPrefix(value, key):
			stripped = append(stripped, field...)
		}
	}
	return stripped
}
