package cache

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/internal/kube/kind"
)

// ErrNoList keeps a page that is not from an API server, such as a gateway's "{}", from being taken for an empty list.
// Some aggregated APIs, such as metrics.k8s.io, have no resource versions. Their lists are known by their kind and items.
var ErrNoList = errors.New("the answer is not a Kubernetes list: it has no resource version")

// protobufPrefix begins each of Kubernetes' answers in protobuf. A server that lacks protobuf for a kind answers in JSON.
const protobufPrefix = "k8s\x00"

// Field numbers in the envelope, which is a runtime.Unknown, and in the list inside it.
const (
	typeField, listField     = 1, 2
	metadataField, itemField = 1, 2
)

// readPage calls each with every object of a list as it arrives, and returns the list's metadata.
// client-go would hold the whole page, as bytes and again as objects, and in a fleet many pages arrive at once.
func readPage(body io.Reader, k kind.Kind, each func(runtime.Object) error) (*metav1.List, error) {
	page, in, empty := &metav1.List{}, bufio.NewReader(body), true
	visit := func(obj runtime.Object) error {
		empty = false
		return each(obj)
	}
	prefix, err := in.Peek(len(protobufPrefix))
	switch {
	case string(prefix) == protobufPrefix:
		err = readProtobufPage(in, page, k, visit)
	case err == nil || errors.Is(err, io.EOF):
		err = readJSONPage(in, page, visit)
	}
	if err == nil {
		_, err = in.WriteTo(io.Discard) // Or closing the body would cancel the request.
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("reading the list: %w", io.ErrUnexpectedEOF)
	case err != nil:
		return nil, fmt.Errorf("reading the list: %w", err)
	case page.ResourceVersion == "" && page.Kind != k.GVK.Kind+"List" && page.Kind != metadataKind+"List" && (empty || page.Kind == ""):
		return nil, ErrNoList
	}
	return page, nil
}

// readJSONPage only splits the list. encoding/json would take a sixth of a list's time for that.
func readJSONPage(body io.Reader, page *metav1.List, visit func(runtime.Object) error) error {
	in := jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return eachJSONMember(in, '{', func() error {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if name == "items" {
			return eachJSONMember(in, '[', func() error {
				item, err := in.ReadValue()
				if err != nil {
					return err
				}
				return visit(&runtime.Unknown{Raw: item.Clone()})
			})
		}
		switch value, err := in.ReadValue(); {
		case err == nil && name == "kind":
			return json.Unmarshal(value, &page.Kind)
		case err == nil && name == "metadata":
			return json.Unmarshal(value, &page.ListMeta)
		default:
			return err
		}
	})
}

// eachJSONMember calls read for each member of the object or array that comes next, which may be null.
func eachJSONMember(in *jsontext.Decoder, opening jsontext.Kind, read func() error) error {
	switch first, err := in.ReadToken(); {
	case err != nil || first.Kind() == 'n':
		return err
	case first.Kind() != opening:
		return fmt.Errorf("a %v is missing in its JSON", opening)
	}
	for next := in.PeekKind(); next != '}' && next != ']'; next = in.PeekKind() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

// message is a type with the protobuf methods that Kubernetes generates.
type message interface{ Unmarshal(data []byte) error }

func readProtobufPage(in *bufio.Reader, page *metav1.List, k kind.Kind, visit func(runtime.Object) error) error {
	if _, err := in.Discard(len(protobufPrefix)); err != nil {
		return err
	}
	// This grows with what arrives, and not with a length that the server only claims.
	var buffer bytes.Buffer
	read := func(field io.Reader, into message) error {
		buffer.Reset()
		if _, err := buffer.ReadFrom(field); err != nil {
			return err
		}
		return into.Unmarshal(buffer.Bytes())
	}
	readItem := func(field io.Reader) error {
		obj, err := k.New()
		if err != nil {
			return err
		}
		into, ok := obj.(message)
		if !ok {
			return fmt.Errorf("it is in protobuf, which %T cannot read", obj)
		}
		if err := read(field, into); err != nil {
			return err
		}
		return visit(obj)
	}

	var envelope runtime.TypeMeta
	return eachProtobufField(in, func(number protowire.Number, field io.Reader) error {
		switch number {
		case typeField:
			return read(field, &envelope)
		case listField:
			page.Kind = envelope.Kind
			return eachProtobufField(bufio.NewReader(field), func(number protowire.Number, field io.Reader) error {
				switch number {
				case metadataField:
					return read(field, &page.ListMeta)
				case itemField:
					return readItem(field)
				default:
					return nil
				}
			})
		default:
			return nil
		}
	})
}

// eachProtobufField calls read with each field of a message in which all have a length. It skips what read leaves.
func eachProtobufField(in *bufio.Reader, read func(protowire.Number, io.Reader) error) error {
	for {
		tag, err := binary.ReadUvarint(in)
		if err == io.EOF { //nolint:errorlint // Only this, unwrapped, is the end of the message.
			return nil
		}
		number, wireType := protowire.DecodeTag(tag)
		if err == nil && wireType != protowire.BytesType {
			err = fmt.Errorf("its protobuf field %d has no length", number)
		}
		var length uint64
		if err == nil {
			length, err = binary.ReadUvarint(in)
		}
		if err != nil {
			return err
		}
		field := &exactReader{in, length}
		if err := read(number, field); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, field); err != nil {
			return err
		}
	}
}

// exactReader is an io.LimitedReader that fails if its source ends first, since a part of a list must not pass for the whole.
type exactReader struct {
	source io.Reader
	left   uint64
}

func (r *exactReader) Read(into []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.source.Read(into[:min(uint64(len(into)), r.left)])
	if r.left -= uint64(n); errors.Is(err, io.EOF) && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
