package marshal_test

import (
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"

	"github.com/skein/skein/internal/util/marshal"
)

func roundTrip[T any](t *testing.T, value *T) *T {
	t.Helper()
	encoded, ok := marshal.Append(nil, reflect.ValueOf(value))
	require.True(t, ok)
	back := new(T)
	marshal.Read(encoded, reflect.ValueOf(back))
	clear(encoded) // The result must not share its memory.
	return back
}

type (
	name   string
	octet  uint8
	nested struct {
		Name     name
		Next     *nested
		Children []nested
	}
	everything struct {
		nested
		Bool    *bool
		Int     int8
		Uint    uint64
		Float   float32
		Bytes   []byte
		Octets  []octet
		Array   [3]byte
		Matrix  [2][]*int
		Strings map[string]string
		ByName  map[name]nested
		ByInt   map[int][]string
		Skipped string `json:"-"`
	}
)

func TestRandomValuesComeBackEqual(t *testing.T) {
	for seed := range int64(500) {
		var value everything
		filler := randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 3).MaxDepth(8)
		filler.Fill(&value)
		filler.Fill(&value.nested)
		require.Equal(t, &value, roundTrip(t, &value), "seed %d", seed)
	}
}

func TestWhatOtherEncodingsLoseComesBack(t *testing.T) {
	type private struct {
		count int
		words []string
	}
	value := &struct {
		Zero       *int
		Empty      []string
		EmptyMap   map[string]string
		Private    map[string]private
		Big        *big.Int
		Quantities []resource.Quantity
		Times      []time.Time
		JSON       any
	}{
		new(0), []string{}, map[string]string{}, map[string]private{"a": {3, []string{"b"}}}, big.NewInt(math.MinInt64),
		[]resource.Quantity{{}, resource.MustParse("1000m"), resource.MustParse("0.5Gi"), resource.MustParse("1e3"), resource.MustParse("100E")},
		[]time.Time{{}, time.Unix(-1, 5), time.Unix(1e9, 0).UTC()},
		map[string]any{"a": []any{nil, true, false, int64(math.MaxInt64), 1.0, "\xff", []any{}, []any(nil), map[string]any{}, map[string]any(nil)}},
	}
	require.Equal(t, value, roundTrip(t, value))
	now := time.Now()
	require.Equal(t, now.Round(0), *roundTrip(t, &now))
}

func TestProtobufMessagesComeBackWithOneofsAndUnknownFields(t *testing.T) {
	type extended struct {
		wrapperspb.StringValue
		Extra string
	}
	type resource struct {
		Spec     structpb.Value
		Status   *structpb.Struct
		Extended extended
	}
	value := &resource{Status: &structpb.Struct{}}
	value.Spec.Kind = &structpb.Value_NumberValue{}
	value.Status.ProtoReflect().SetUnknown([]byte{0x78, 1})
	value.Extended.Value, value.Extended.Extra = "inner", "outer"

	back := roundTrip(t, value)
	require.True(t, proto.Equal(&value.Spec, &back.Spec))
	require.True(t, proto.Equal(value.Status, back.Status))
	require.Equal(t, []string{"inner", "outer"}, []string{back.Extended.Value, back.Extended.Extra})
}

func TestWhatCannotComeBackIsRefused(t *testing.T) {
	loop := &nested{}
	loop.Next = loop
	for what, pointer := range map[string]reflect.Value{
		"a function":               reflect.ValueOf(new(func() {})),
		"a channel":                reflect.ValueOf(new(make(chan int))),
		"a private pointer":        reflect.ValueOf(new(netip.MustParseAddr("192.0.2.1"))),
		"an interface":             reflect.ValueOf(&[]error{errors.New("a"), nil}),
		"more than JSON":           reflect.ValueOf(&[]any{1, "a"}),
		"a zone":                   reflect.ValueOf(new(time.Unix(1, 0).In(time.FixedZone("", 60)))),
		"a loop":                   reflect.ValueOf(loop),
		"a message with bad UTF-8": reflect.ValueOf(&[]*wrapperspb.StringValue{{Value: "\xff"}, {}}),
		"a dynamic message":        reflect.ValueOf(dynamicpb.NewMessage((&structpb.Value{}).ProtoReflect().Descriptor())),
	} {
		_, ok := marshal.Append(nil, pointer)
		require.False(t, ok, what)
	}
}
