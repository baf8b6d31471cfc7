package contrib_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/skein/skein/contrib/controllerutils"
	testv1 "github.com/skein/skein/test/internal/fixture/api/v1"
	"github.com/skein/skein/test/internal/fixture/routepb"
)

func (r *rig) fullRoute(cluster, name string) *testv1.Route {
	extension, err := structpb.NewStruct(map[string]any{"budget": "12", "nested": map[string]any{"list": []any{1.5, "1m"}}})
	r.must(err)
	return &testv1.Route{ObjectMeta: r.meta(cluster, name), Spec: routepb.RouteSpec{
		Timeout:       durationpb.New(1500 * time.Millisecond),
		LoadBalancing: routepb.RouteSpec_LEAST_REQUEST,
		Action:        &routepb.RouteSpec_Forward{Forward: &routepb.Destination{Service: "web", Backoffs: []*durationpb.Duration{durationpb.New(time.Minute)}}},
		Origin:        &routepb.RouteSpec_Port{Port: 0},
		Matches:       []*routepb.Match{{AnyOf: []*routepb.Match{{AnyOf: []*routepb.Match{{Prefix: "/deep"}}}}}},
		Deadlines:     map[string]*durationpb.Duration{"read": durationpb.New(-time.Nanosecond)},
		Budget:        math.MinInt64 + 1, Seed: math.MaxUint64, Ratio: 0.1, Retries: proto.Int32(0),
		Sticky: wrapperspb.Bool(false), Extension: extension, Token: []byte{0xfb, 0xff},
	}}
}

func (r *rig) untypedRoute(name, spec string) *unstructured.Unstructured {
	route := &unstructured.Unstructured{}
	r.must(json.Unmarshal([]byte(`{"spec":`+spec+`}`), &route.Object))
	route.SetGroupVersionKind(testv1.SchemeGroupVersion.WithKind("Route"))
	route.SetNamespace(r.fleet.Namespace)
	route.SetName(name)
	return route
}

func TestProtobufSpecRoundTripsCopiesAndCompares(t *testing.T) {
	r := newRig(t)
	routes, sent := testv1.NewRouteClient(r.east.Client()), r.fullRoute("", "a")
	r.must(routes.CreateRoute(r.ctx, sent.DeepCopy()))
	got, err := routes.GetRoute(r.ctx, r.key("a"))
	r.must(err)
	assert.True(t, proto.Equal(&sent.Spec, &got.Spec), "sent %v\ngot %v", &sent.Spec, &got.Spec)
	assert.True(t, controllerutils.ObjectsEqual(sent, got))

	got.Status = routepb.RouteStatus{State: routepb.RouteStatus_ACCEPTED, ObservedGeneration: 1, ProcessingTime: timestamppb.New(time.Unix(1e9, 5))}
	r.must(routes.UpdateRouteStatus(r.ctx, got))
	stored := get(r, r.east, "a", r.untypedRoute("a", "{}"))
	assert.Equal(t, map[string]any{"state": "ACCEPTED", "observedGeneration": int64(1), "processingTime": "2001-09-09T01:46:40.000000005Z"}, stored.Object["status"])
	assert.Subset(t, stored.Object["spec"], map[string]any{"timeout": "1.500s", "loadBalancing": "LEAST_REQUEST", "port": int64(0), "sticky": false})

	copied := got.DeepCopy()
	copied.Spec.GetForward().Backoffs[0].Seconds++
	assert.Equal(t, time.Minute, got.Spec.GetForward().GetBackoffs()[0].AsDuration())
	assert.False(t, controllerutils.ObjectsEqual(got, copied))
	assert.True(t, controllerutils.ObjectStatusesEqual(got, copied))

	got.Spec.Action = &routepb.RouteSpec_Deny{Deny: false}
	r.must(routes.UpsertRoute(r.ctx, got))
	assert.IsType(t, &routepb.RouteSpec_Deny{}, get(r, r.east, "a", &testv1.Route{}).Spec.Action)
}

func TestCRDAdmitsWhatDecodesAndNothingElse(t *testing.T) {
	r := newRig(t)
	r.must(r.east.Client().Create(r.ctx, r.untypedRoute("by-hand",
		`{"timeout":"1m30s","deadlines":{"a":"100ms","b":"0"},"budget":"9223372036854775807","host":"h","forward":{"backoffs":["1.5h"]}}`)))
	spec := &get(r, r.east, "by-hand", &testv1.Route{}).Spec
	assert.Equal(t, 90*time.Second, spec.GetTimeout().AsDuration())
	assert.Equal(t, 100*time.Millisecond, spec.GetDeadlines()["a"].AsDuration())
	assert.Equal(t, 90*time.Minute, spec.GetForward().GetBackoffs()[0].AsDuration())
	assert.EqualValues(t, math.MaxInt64, spec.GetBudget())

	for _, bad := range []string{
		`{"timeout":"soon"}`, `{"timeout":5}`, `{"timeout":"9999999h"}`, `{"timeout":"999999999999s"}`,
		`{"loadBalancing":"RANDOM"}`, `{"redirect":"x","deny":true}`, `{"host":"h","port":1,"deny":true}`,
		`{"port":-1}`, `{"port":4294967296}`, `{"retries":1.5}`, `{"budget":"9223372036854775808"}`, `{"budget":"x"}`,
		`{"load_balancing":"RANDOM"}`, `{"loadBalancing":7}`, `{"loadBalancing":1,"load_balancing":1}`,
		`{"seed":-1}`, `{"seed":"18446744073709551616"}`, `{"token":"*"}`, `{"sticky":"yes"}`, `{"matches":[{"prefix":1}]}`,
	} {
		err := r.east.Client().Create(r.ctx, r.untypedRoute("bad", bad))
		require.True(t, apierrors.IsInvalid(err), "%s: %v", bad, err)
	}
}

func TestCRDKeepsBothSpellingsOfAField(t *testing.T) {
	r := newRig(t)
	c := r.east.Client()
	stored := r.untypedRoute("a", `{"load_balancing":1,"matches":[{"any_of":[{"prefix":"/a"}]}]}`)
	r.must(c.Create(r.ctx, stored))
	stored.Object["status"] = map[string]any{"observed_generation": int64(1)}
	r.must(c.Status().Update(r.ctx, stored))

	route := get(r, r.east, "a", &testv1.Route{})
	want := &routepb.RouteSpec{LoadBalancing: routepb.RouteSpec_LEAST_REQUEST, Matches: []*routepb.Match{{AnyOf: []*routepb.Match{{Prefix: "/a"}}}}}
	require.True(t, proto.Equal(want, &route.Spec), &route.Spec)
	assert.EqualValues(t, 1, route.Status.GetObservedGeneration())

	route.Spec.LoadBalancing, route.Spec.Matches[0].AnyOf[0].Prefix = routepb.RouteSpec_ROUND_ROBIN, "/b"
	r.must(testv1.NewRouteClient(c).UpsertRoute(r.ctx, route))
	route.Status.ObservedGeneration = 2
	r.must(testv1.NewRouteClient(c).UpdateRouteStatus(r.ctx, route))
	get(r, r.east, "a", stored)
	assert.Equal(t, r.untypedRoute("a", `{"matches":[{"anyOf":[{"prefix":"/b"}]}]}`).Object["spec"], stored.Object["spec"])
	assert.Equal(t, map[string]any{"observedGeneration": int64(2)}, stored.Object["status"])
}

func TestProtobufJSON(t *testing.T) {
	for stored, want := range map[string]string{
		`{"timeout": "1m", "extension": {"timeout": "1m"}, "host": "1m"}`: `{"extension":{"timeout":"1m"},"host":"1m","timeout":"60s"}`,
		`{"load_balancing": 1, "budget": "9007199254740993"}`:             `{"budget":9007199254740993,"loadBalancing":"LEAST_REQUEST"}`,
		`{"seed": 18446744073709551615, "timeout": "1h"}`:                 `{"seed":"18446744073709551615","timeout":"3600s"}`,
		`{"newer": {"field": 1}, "loadBalancing": "NEWER"}`:               `{}`,
	} {
		spec := &routepb.RouteSpec{Ratio: 1}
		require.NoError(t, spec.UnmarshalJSON([]byte(stored)), stored)
		written, err := spec.MarshalJSON()
		require.NoError(t, err)
		assert.Equal(t, want, string(written))
	}
	require.ErrorContains(t, new(routepb.RouteSpec).UnmarshalJSON([]byte(`{"timeout": "soon"}`)), "decoding skein.test.RouteSpec: ")
	assert.Nil(t, (*routepb.RouteSpec)(nil).DeepCopy())
}
