package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein/skein/pkg/broker/internal/wire"
)

func TestWhoMayTouchAnObject(t *testing.T) {
	a := wire.Source{Kind: "Pod", Namespace: "app", Name: "a", UID: "1"}
	with := func(change func(*wire.Source)) wire.Source {
		changed := a
		change(&changed)
		return changed
	}
	otherName, otherKind := with(func(s *wire.Source) { s.Name = "b" }), with(func(s *wire.Source) { s.Kind = "Node" })
	otherUID, otherSyncer := with(func(s *wire.Source) { s.UID = "2" }), with(func(s *wire.Source) { s.Syncer = "other" })
	from := func(origin string, source wire.Source) wire.Object {
		return wire.Object{HasOrigin: true, Origin: origin, Source: source}
	}
	export := wire.Ownership{Origin: "east", OriginNamespace: "app", Source: a, Shared: true}
	imported, anonymous := wire.Ownership{Origin: "east", Source: a, Follows: true}, wire.Ownership{Source: a, Shared: true}
	for name, c := range map[string]struct {
		ownership wire.Ownership
		existing  wire.Object
		may       bool
	}{
		"its own copy":                             {export, from("east", a), true},
		"that of its source's predecessor":         {export, from("east", otherUID), true},
		"one from before a change of name":         {export, from("east", otherSyncer), true},
		"admiral's":                                {export, from("east", wire.Source{}), true},
		"a federator's":                            {export, from("east", wire.Source{Direct: true}), true},
		"admiral's from another namespace":         {export, wire.Object{HasOrigin: true, Origin: "east", OriginNamespace: "other"}, false},
		"another member's":                         {export, from("west", a), false},
		"one whose label was removed":              {export, wire.Object{Source: a}, false},
		"another source's":                         {export, from("east", otherName), false},
		"another kind's":                           {export, from("east", otherKind), false},
		"an import whose source changed hands":     {imported, from("west", otherUID), true},
		"an import from another broker":            {imported, from("west", otherSyncer), false},
		"an import that was made native":           {imported, wire.Object{Source: a}, false},
		"with no ID, its own copy":                 {anonymous, wire.Object{Source: a}, true},
		"with no ID, a like-named member's":        {anonymous, wire.Object{Source: otherUID}, false},
		"with no ID, a native object":              {anonymous, wire.Object{}, false},
		"with no ID, one with an empty label":      {anonymous, from("", a), false},
		"a federator, a copy of its cluster":       {wire.Ownership{Origin: "east"}, from("east", a), true},
		"a federator with no ID, a plain object":   {wire.Ownership{}, wire.Object{}, true},
		"a federator with no ID, a member's copy":  {wire.Ownership{}, from("east", a), false},
		"a federator with an ID, a native object ": {wire.Ownership{Origin: "east"}, wire.Object{}, false},
	} {
		if err := c.ownership.Check(&c.existing); c.may {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, wire.ErrOtherOrigin, name)
		}
	}
}

func parse(t *testing.T, fields string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, utiljson.Unmarshal([]byte(fields), &obj.Object))
	obj.SetName("a")
	return obj
}

// The manifest was sent before a restart, and now is what the server has stored.
func TestWhatNeedsAWriteAfterARestart(t *testing.T) {
	const (
		ours     = `{"manager":"skein-broker","fieldsV1":{"f:spec":{},"f:status":{}}}`
		editor   = `{"manager":"kubectl","fieldsV1":{"f:spec":{}}}`
		tagger   = `{"manager":"kubectl","fieldsV1":{"f:metadata":{"f:labels":{}}}}`
		operator = `{"manager":"operator","fieldsV1":{"f:metadata":{"f:finalizers":{}},"f:status":{}}}`
	)
	for name, c := range map[string]struct {
		sent, stored, managers string
		want                   wire.Changes
	}{
		"nulls":                       {sent: `"spec":{"a":null,"b":[{"c":null}]}`, stored: `"spec":{"b":[{}]}`},
		"a default":                   {sent: `"spec":{"a":1}`, stored: `"spec":{"a":1,"b":2}`, managers: ours + "," + operator},
		"a value in its normal form":  {sent: `"spec":{"cpu":"0.5"}`, stored: `"spec":{"cpu":"500m"}`, managers: ours},
		"an item from a webhook":      {sent: `"spec":[1]`, stored: `"spec":[1,2]`, managers: ours},
		"a field of unknown making":   {sent: `"spec":{"a":1}`, stored: `"spec":{"a":1,"b":2}`, want: wire.Changes{Body: true}},
		"an edit":                     {sent: `"spec":{"a":1}`, stored: `"spec":{"a":2}`, managers: ours + "," + editor, want: wire.Changes{Body: true}},
		"a default beside a label":    {sent: `"spec":{}`, stored: `"spec":{"b":2}`, managers: ours + "," + tagger, want: wire.Changes{Body: true}},
		"a removed field":             {sent: `"spec":{"a":1}`, stored: `"spec":{}`, managers: ours, want: wire.Changes{Body: true}},
		"a removed item":              {sent: `"spec":[1,2]`, stored: `"spec":[1]`, managers: ours, want: wire.Changes{Body: true}},
		"a map that became a value":   {sent: `"spec":{}`, stored: `"spec":1`, want: wire.Changes{Body: true}},
		"another status":              {sent: `"status":{"a":1}`, stored: `"status":{"a":2}`, managers: ours, want: wire.Changes{Status: true}},
		"the target's own status":     {sent: `"status":{"empty":{}}`, stored: `"status":{"a":2}`, managers: operator},
		"a status that was cleared":   {sent: `"status":{"empty":{}}`, stored: `"status":{"a":2}`, managers: ours, want: wire.Changes{Status: true}},
		"a status of zero is not nil": {sent: `"status":{"a":0}`, stored: `"status":{}`, want: wire.Changes{Status: true}},
	} {
		desired, err := wire.Desired(parse(t, "{"+c.sent+"}"), schema.GroupVersionKind{Version: "v1", Kind: "Thing"})
		require.NoError(t, err)
		m, err := wire.NewManifest(desired, wire.Source{Name: "a"})
		require.NoError(t, err)
		written, err := m.Over(nil, wire.LocalSourceAnnotation)
		require.NoError(t, err)
		stored := parse(t, `{"metadata":{"managedFields":[`+c.managers+`]},`+c.stored+"}")
		stored.SetAnnotations(written.GetAnnotations())
		existing, err := wire.Pack(stored, wire.LocalSourceAnnotation, nil)
		require.NoError(t, err)
		assert.Equal(t, c.want, m.Changes(existing, nil), name)
		if c.want.Body {
			assert.Zero(t, m.Changes(existing, m.LastWrite(existing)), "%s: what a server has made of a write is not written again", name)
		}
	}
}

func TestAnInvalidAnnotationNamesNoSource(t *testing.T) {
	for _, annotation := range []string{"", "{", `{"name":"a","uid":1}`, "[]"} {
		obj := parse(t, "{}")
		obj.SetAnnotations(map[string]string{wire.LocalSourceAnnotation: annotation})
		packed, err := wire.Pack(obj, wire.LocalSourceAnnotation, nil)
		require.NoError(t, err)
		assert.Zero(t, packed.Source, annotation)
	}
}
