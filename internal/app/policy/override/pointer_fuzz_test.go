package override

import (
	"encoding/json"
	"testing"

	"github.com/distribution/reference"
	"github.com/stretchr/testify/require"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

// A path leads to the same place for find as for the patch library.
func FuzzFind(f *testing.F) {
	const document = `{"a": {"b/c": [1, {"~": null}, [2]], "0": "x"}, "-": []}`
	for _, path := range []string{"/a/b~1c/1/~0", "/a/b~1c/-1/0", "/a/b~1c/-", "/a/b~1c/+1", "/a/0", "/-/0", "/a/0/x", "a", "/~01"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		var object content.Fields
		require.NoError(t, json.Unmarshal([]byte(document), &object))
		at, err := find(object, path)
		if err != nil || path == "" {
			return
		}
		at.set("new")
		got, err := json.Marshal(object)
		require.NoError(t, err)
		want, err := patchDocument([]byte(document), policy.FieldPatch{Operator: policy.OperatorReplace, SubPath: path}, []byte(`"new"`))
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got))
	})
}

func FuzzPointerFindsItsKeys(f *testing.F) {
	f.Add("a/b", "~1")
	f.Add("", "~01/")
	f.Fuzz(func(t *testing.T, outer, inner string) {
		at, err := find(content.Fields{outer: content.Fields{inner: "found"}}, pointer(outer, inner))
		require.NoError(t, err)
		require.Equal(t, "found", at.value)
	})
}

// A patch of a text gives JSON or an error, whatever the path.
func FuzzPatchJSON(f *testing.F) {
	f.Add(`{"a": [1, null]}`, "/a/-", uint8(0))
	f.Add(`{"a": null}`, "/a/b", uint8(1))
	f.Add(`[null, {"": 1}]`, "/1/", uint8(2))
	f.Add(`[]`, "", uint8(1))
	f.Fuzz(func(t *testing.T, text, path string, choice uint8) {
		operator := []policy.Operator{policy.OperatorAdd, policy.OperatorReplace, policy.OperatorRemove}[choice%3]
		if patched, err := patchJSON(text, policy.FieldPatch{Operator: operator, SubPath: path}); err == nil {
			require.True(t, json.Valid([]byte(patched)), patched)
		}
	})
}

func FuzzSplitImage(f *testing.F) {
	for _, name := range []string{"nginx", "localhost/a:1", "example.invalid:5000/a/b:v1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", "[::1]:80/a"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parsed, err := reference.Parse(name)
		if err != nil {
			return
		}
		img := splitImage(name)
		require.Equal(t, name, img.String())
		var tag string
		if tagged, ok := parsed.(reference.Tagged); ok {
			tag = tagged.Tag()
		}
		require.Equal(t, tag, img.tag)
	})
}
