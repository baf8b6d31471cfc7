package v1_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/contrib/ezkube"
	v1 "github.com/skein/skein/contrib/proto/core/v1"
	"github.com/skein/skein/contrib/sets"
)

// Each field starts with its number times 8, plus 2 if a length follows.
func TestTheWireFormAndTheJSONAreSKV2s(t *testing.T) {
	text := wrapperspb.String
	cases := []struct {
		message    proto.Message
		wire, json string
	}{
		{&v1.ObjectRef{Name: "n", Namespace: "s"}, "\x0a\x01n" + "\x12\x01s", `{"name":"n","namespace":"s"}`},
		{&v1.ObjectRefList{Refs: []*v1.ObjectRef{{Name: "n"}, {}}}, "\x0a\x03\x0a\x01n" + "\x0a\x00", `{"refs":[{"name":"n"},{}]}`},
		{
			&v1.ClusterObjectRef{Name: "n", Namespace: "s", ClusterName: "c"},
			"\x0a\x01n" + "\x12\x01s" + "\x1a\x01c",
			`{"name":"n","namespace":"s","clusterName":"c"}`,
		},
		{
			&v1.TypedObjectRef{ApiGroup: text(""), Kind: text("K"), Name: "n", Namespace: "s"},
			"\x0a\x00" + "\x12\x03\x0a\x01K" + "\x1a\x01n" + "\x22\x01s",
			`{"apiGroup":"","kind":"K","name":"n","namespace":"s"}`,
		},
		{
			&v1.TypedClusterObjectRef{ApiGroup: text("g"), Kind: text("K"), Name: "n", Namespace: "s", ClusterName: "c"},
			"\x0a\x03\x0a\x01g" + "\x12\x03\x0a\x01K" + "\x1a\x01n" + "\x22\x01s" + "\x2a\x01c",
			`{"apiGroup":"g","kind":"K","name":"n","namespace":"s","clusterName":"c"}`,
		},
		{
			&v1.Status{State: v1.Status_ACCEPTED, Message: "m", ObservedGeneration: 1 << 35, ProcessingTime: timestamppb.New(time.Unix(60, 0)), Owner: text("o")},
			"\x08\x04" + "\x12\x01m" + "\x18\x80\x80\x80\x80\x80\x01" + "\x22\x02\x08\x3c" + "\x2a\x03\x0a\x01o",
			`{"state":"ACCEPTED","message":"m","observedGeneration":34359738368,"processingTime":"1970-01-01T00:01:00Z","owner":"o"}`,
		},
		{
			&v1.ObjectSelector{
				Namespaces: []string{"s", "t"}, Labels: map[string]string{"k": "v"},
				Expressions: []*v1.ObjectSelector_Expression{{Key: "k", Operator: v1.ObjectSelector_Expression_NotIn, Values: []string{"v", "w"}}},
			},
			"\x0a\x01s\x0a\x01t" + "\x12\x06\x0a\x01k\x12\x01v" + "\x1a\x0b\x0a\x01k\x10\x04\x1a\x01v\x1a\x01w",
			`{"namespaces":["s","t"],"labels":{"k":"v"},"expressions":[{"key":"k","operator":"NotIn","values":["v","w"]}]}`,
		},
		{
			&v1.PolicyTargetReference{Group: "g", Kind: "K", Name: "n", Namespace: text("s")},
			"\x0a\x01g" + "\x12\x01K" + "\x1a\x01n" + "\x22\x03\x0a\x01s",
			`{"group":"g","kind":"K","name":"n","namespace":"s"}`,
		},
		{
			&v1.PolicyTargetReferenceWithSectionName{Group: "g", Kind: "K", Name: "n", Namespace: text("s"), SectionName: text("p")},
			"\x0a\x01g" + "\x12\x01K" + "\x1a\x01n" + "\x22\x03\x0a\x01s" + "\x2a\x03\x0a\x01p",
			`{"group":"g","kind":"K","name":"n","namespace":"s","sectionName":"p"}`,
		},
	}
	require.Len(t, cases, file().Messages().Len())
	for _, c := range cases {
		t.Run(string(proto.MessageName(c.message).Name()), func(t *testing.T) {
			wire, err := proto.Marshal(c.message)
			require.NoError(t, err)
			assert.Equal(t, c.wire, string(wire))
			written, err := json.Marshal(c.message)
			require.NoError(t, err)
			assert.JSONEq(t, c.json, string(written))

			fromWire, fromJSON := c.message.ProtoReflect().New().Interface(), c.message.ProtoReflect().New().Interface()
			require.NoError(t, proto.Unmarshal([]byte(c.wire), fromWire))
			assert.True(t, proto.Equal(c.message, fromWire), fromWire)
			require.NoError(t, json.Unmarshal([]byte(c.json), fromJSON))
			assert.True(t, proto.Equal(c.message, fromJSON), fromJSON)
		})
	}
}

func file() protoreflect.FileDescriptor {
	return new(v1.Status).ProtoReflect().Descriptor().ParentFile()
}

func TestEnumValuesHaveSKV2sNumbers(t *testing.T) {
	for want, names := range map[string]map[int32]string{
		"PENDING PROCESSING INVALID FAILED ACCEPTED":                                      v1.Status_State_name,
		"Equals DoubleEquals NotEquals In NotIn Exists DoesNotExist GreaterThan LessThan": v1.ObjectSelector_Expression_Operator_name,
	} {
		var got []string
		for number := range int32(len(names)) {
			got = append(got, names[number])
		}
		assert.Equal(t, strings.Fields(want), got)
	}
}

// A program panics at its start if it links two files of one path, or two messages of one full name.
func TestTheFileAndItsPackageAreNotSKV2s(t *testing.T) {
	assert.Equal(t, "github.com/skein/skein/contrib/proto/core/v1/core.proto", file().Path())
	assert.EqualValues(t, "skein.core.v1", file().Package())
}

func TestEzkubeAndTheSetsTakeTheReferences(t *testing.T) {
	onHub := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	onEast := onHub.DeepCopy()
	ezkube.SetClusterName(onEast, "east")
	services, service := sets.New(onHub, onEast), schema.GroupKind{Kind: "Service"}

	for ref, want := range map[ezkube.ResourceId]*corev1.Service{
		v1.MakeObjectRef(onEast):                      onHub,
		v1.MakeTypedObjectRef(onEast, service):        onHub,
		v1.MakeClusterObjectRef(onEast):               onEast,
		v1.MakeTypedClusterObjectRef(onEast, service): onEast,
	} {
		found, err := services.Find(ref)
		require.NoError(t, err, "%T", ref)
		assert.Same(t, want, found, "%T", ref)
		assert.True(t, ezkube.RefsMatch(ref, onEast), "%T", ref)
		assert.Equal(t, want == onEast, ezkube.ClusterRefsMatch(ref, onEast), "%T", ref)
		assert.Equal(t, sets.Key(want), sets.Key(v1.MakeClusterObjectRef(ezkube.MakeClusterObjectRef(ref))), "%T", ref)
	}

	deployment := schema.GroupKind{Group: "apps", Kind: "Deployment"}
	typed, err := json.Marshal([]proto.Message{v1.MakeTypedObjectRef(onEast, service), v1.MakeTypedClusterObjectRef(onEast, deployment)})
	require.NoError(t, err)
	assert.JSONEq(t, `[{"apiGroup":"","kind":"Service","name":"web","namespace":"shop"},
		{"apiGroup":"apps","kind":"Deployment","name":"web","namespace":"shop","clusterName":"east"}]`, string(typed))

	var unset *v1.ClusterObjectRef
	assert.False(t, services.Has(unset))
	assert.Nil(t, v1.MakeObjectRef(unset))
	assert.Nil(t, v1.MakeClusterObjectRef(unset))
	assert.Nil(t, v1.MakeTypedObjectRef(nil, service))
	assert.Nil(t, v1.MakeTypedClusterObjectRef(nil, service))
}
