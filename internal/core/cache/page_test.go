package cache

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/skein/skein/internal/kube/kind"
)

// pages returns one list of the ConfigMaps a, b and c, as a server encodes it for each media type.
func pages(t *testing.T) map[string][]byte {
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}}
	for _, name := range []string{"a", "b", "c"} {
		list.Items = append(list.Items, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"items": strings.Repeat(name, 200)}})
	}
	encoded := map[string][]byte{}
	for _, media := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), media)
		page, err := runtime.Encode(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), list)
		require.NoError(t, err)
		encoded[media] = bytes.TrimSpace(page)
	}
	return encoded
}

func readNames(t *testing.T, body io.Reader) (names string, page *metav1.List, err error) {
	k, err := kind.Of(&corev1.ConfigMap{}, scheme.Scheme)
	require.NoError(t, err)
	page, err = readPage(body, k, func(received runtime.Object) error {
		id, err := identify(received)
		names += id.Key.Name
		return err
	})
	return names, page, err
}

func TestAPageIsHandedOverAsItArrives(t *testing.T) {
	for media, encoded := range pages(t) {
		names, page, err := readNames(t, iotest.OneByteReader(bytes.NewReader(encoded)))
		require.NoError(t, err, media)
		require.Equal(t, "abc", names, media)
		require.Equal(t, metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, page.ListMeta, media)

		names, _, err = readNames(t, io.MultiReader(bytes.NewReader(encoded[:len(encoded)-100]), iotest.ErrReader(iotest.ErrTimeout)))
		require.ErrorIs(t, err, iotest.ErrTimeout, media)
		require.Equal(t, "ab", names, media)
	}
}

func TestAPageThatIsCutOffNeverPassesForAShorterList(t *testing.T) {
	for media, encoded := range pages(t) {
		for length := range encoded {
			// The envelope's last fields are empty, and nothing is lost without them.
			if names, _, err := readNames(t, bytes.NewReader(encoded[:length])); err == nil {
				require.Equal(t, "abc", names, "%s cut at %d", media, length)
				require.GreaterOrEqual(t, length, len(encoded)-4, media)
			}
		}
	}
}

func TestOnlyAListIsTakenForOne(t *testing.T) {
	for body, isList := range map[string]bool{
		`{"items":null,"metadata":{"resourceVersion":"1"},"other":[{"items":[1]}]}`: true,
		`{"kind":"ConfigMapList","items":[]}`:                                       true,
		`{"kind":"List","items":[]}`:                                                false,
		`{"kind":"List","items":[{}]}`:                                              true,
		`{"items":[{}]}`:                                                            false,
		`{"items":{},"metadata":{"resourceVersion":"1"}}`:                           false,
		`{"kind":"Status","status":"Success"}`:                                      false,
		`{}`:                                                                        false,
		`[]`:                                                                        false,
		`null`:                                                                      false,
		`<html>`:                                                                    false,
		protobufPrefix:                                                              false,
		protobufPrefix + "\x08\x01":                                                 false,
		protobufPrefix + "\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f": false,
	} {
		names, _, err := readNames(t, strings.NewReader(body))
		require.Equal(t, isList, err == nil, "%q: %v", body, err)
		require.Empty(t, names)
	}
}
