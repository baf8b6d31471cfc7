package conformance_test

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

// fault is something that happens to the sick member.
type fault struct {
	name, title string
	// prepare, if set, runs before the ways start.
	prepare func(r *rig)
	// inject starts the fault, and returns what ends it. That is nil if the ways must recover with no help.
	inject func(r *rig) (heal func())
	// served are the sick member's namespaces that every way must be up to date with before heal is called.
	served []namespace
	// never is a word that no way may report.
	never string
	// outcomes are by the way's name. The one with no name is for all others.
	outcomes map[string]outcome
	// http1 asks for servers that speak only HTTP/1.1, and alone for servers that no other fault is using.
	http1, alone bool
}

// outcome is what the user of a way sees of a fault.
type outcome struct {
	// shows must all be in the way's report while the fault lasts.
	shows []string
	// words say what else is checked, or why the fault is inapplicable.
	words        string
	inapplicable bool
}

func shows(reported ...string) outcome { return outcome{shows: reported} }

func (o outcome) and(words string) outcome {
	o.words = words
	return o
}

func (f fault) outcomeOf(w way) outcome {
	if own, ok := f.outcomes[w.name]; ok {
		return own
	}
	return f.outcomes[""]
}

func faults() []fault {
	both := []namespace{first, second}
	all := func(words string) map[string]outcome { return map[string]outcome{"": {words: words}} }
	outage := map[string]outcome{
		"":         shows("Disconnected", "Unreachable"),
		"snapshot": shows("Stale", "Unreachable"),
		"policy":   shows("Unreachable"),
		"search":   shows("Stale", "Unreachable"),
		"broker":   shows("not ready"),
	}
	const copyReturns = "a removed copy comes back and stays"
	restored := maps.Clone(outage)
	restored["policy"] = outage["policy"].and(copyReturns)
	forbidden := func(inSearch, words string) map[string]outcome {
		return map[string]outcome{
			"":         shows("Degraded", "Forbidden").and(words),
			"snapshot": shows("Stale", "Forbidden").and(words),
			"policy":   shows("Forbidden").and(words),
			"search":   shows(inSearch, "Forbidden").and(words),
			"broker":   shows("not ready", "Forbidden").and(words),
		}
	}
	const otherServed, restServed = "serves the other", "serves the rest"
	carried := outcome{words: "carries it"}

	return []fault{
		{name: "silent-http1", title: "A silent watch over HTTP/1.1", inject: silence, http1: true, served: both, never: "Unreachable", outcomes: all("catches up, connected")},
		{name: "silent", title: "A silent connection", inject: silence, served: both, outcomes: all("catches up")},
		{name: "cut", title: "A cut", inject: outageBy((*fleettest.Cluster).Cut), outcomes: outage},
		{name: "hang", title: "A hang", inject: outageBy((*fleettest.Cluster).Hang), outcomes: outage},
		{name: "slow", title: "A long list over a slow link", prepare: addLargeObjects, inject: slowDown, served: both, never: "Unreachable", outcomes: all("syncs, connected")},
		{name: "rbac", title: "Withdrawn RBAC", inject: withdrawRBAC, outcomes: forbidden("Stale", "")},
		{name: "namespace", title: "One of two namespaces is lost", prepare: bindByNamespace, inject: loseNamespace, served: []namespace{first}, outcomes: forbidden("Stale", otherServed)},
		{
			name: "namespace-restart", title: "The same, and then a restart", prepare: bindByNamespace, inject: loseNamespaceAndRestart,
			served: []namespace{first}, outcomes: forbidden("Missing", otherServed),
		},
		{name: "undecodable", title: "An undecodable object", inject: breakObjects, served: both, outcomes: map[string]outcome{
			"":         shows("Degraded", "InvalidObject").and(restServed),
			"snapshot": shows("Stale", "InvalidObject").and(restServed),
			"policy":   carried, "search": carried, "broker": carried,
		}},
		{name: "rotation", title: "A rotation", inject: rotate, served: both, outcomes: map[string]outcome{
			"":       {words: "goes on"},
			"broker": {words: "does not apply: it reads no cluster Secret", inapplicable: true},
		}},
		{name: "restore", title: "A restore, with an outage", inject: restore(fleettest.RestoreOptions{}), alone: true, outcomes: restored},
		{name: "restore-bumped", title: "The same, with `--bump-revision`", inject: restore(fleettest.RestoreOptions{BumpRevision: true}), alone: true, outcomes: restored},
		{
			name: "restore-no-outage", title: "A restore with no outage", inject: restore(fleettest.RestoreOptions{NoOutage: true}), alone: true,
			served: both, outcomes: map[string]outcome{"": {words: "catches up"}, "policy": {words: "catches up; " + copyReturns}},
		},
	}
}

func outageBy(begin func(*fleettest.Cluster)) func(*rig) func() {
	return func(r *rig) func() {
		begin(r.sick.Cluster)
		return r.sick.Heal
	}
}

// silence proves that it has worked with a watch of its own, which must miss the changes that the ways catch up with.
func silence(r *rig) func() {
	direct, err := client.NewWithWatch(r.credentials(r.sick), client.Options{Scheme: r.sick.Client().Scheme()})
	r.must(err)
	control, err := direct.Watch(r.Context(), &WidgetList{}, client.InNamespace(r.namespace(first)), client.MatchingFields{"metadata.name": nameOf(r.sick.Name, first, updated+"1")})
	r.must(err)
	r.Cleanup(control.Stop)
	require.NotEmpty(r, (<-control.ResultChan()).Type)

	r.sick.Silence()
	return func() {
		select {
		case event := <-control.ResultChan():
			_, delivered := event.Object.(*Widget)
			assert.False(r, delivered, "the watches were not silenced")
		default:
		}
	}
}

const (
	largeObjects = 4
	largeSize    = 48 << 10
	// slowListTime is how long the link takes for one list by each way. It is time enough for two probes in a row to fail.
	slowListTime = 3 * (probeInterval + probeTimeout)
)

func addLargeObjects(r *rig) {
	for n := range largeObjects {
		// Random bytes keep their size when the server compresses a list.
		random := make([]byte, largeSize)
		_, err := rand.Read(random)
		role, padding := "large"+strconv.Itoa(n), base64.StdEncoding.EncodeToString(random)
		r.must(errors.Join(err,
			r.widgets(r.sick, first).create(nameOf(r.sick.Name, first, role), "1s", padding),
			r.templates(first).create(nameOf(fleettest.HubName, first, role), "1s", padding)))
	}
}

// slowDown restarts the ways, so that each must list over the slow link.
func slowDown(r *rig) func() {
	r.stop()
	r.sick.Slow(len(r.cells) * largeObjects * largeSize / int(slowListTime.Seconds()))
	began := time.Now()
	r.start()
	return func() {
		assert.Greater(r, time.Since(began), 2*(probeInterval+probeTimeout), "the lists ended too soon for probes to fail")
		r.sick.Heal()
	}
}

func withdrawRBAC(r *rig) func() {
	r.must(r.sick.Restrict(r.Context()))
	return func() { r.must(r.sick.Unrestrict(r.Context())) }
}

// binding gives the sick member's account all permissions in one namespace.
func (r *rig) binding(in namespace) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace(in), Name: "skein"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:serviceaccounts"}},
	}
}

func bindByNamespace(r *rig) {
	for _, in := range []namespace{first, second, exchange} {
		r.must(r.sick.Client().Create(r.Context(), r.binding(in)))
	}
	r.must(r.sick.Restrict(r.Context()))
}

// loseNamespace deletes the RoleBinding, as the deletion of its namespace would. The objects stay, to catch a way that takes them for deleted.
func loseNamespace(r *rig) func() {
	r.must(r.sick.Client().Delete(r.Context(), r.binding(second)))
	return func() { r.must(r.sick.Client().Create(r.Context(), r.binding(second))) }
}

func loseNamespaceAndRestart(r *rig) func() {
	heal := loseNamespace(r)
	r.awaitRefusal(r.accountOf(r.sick), second, apierrors.IsForbidden)
	r.restart()
	return heal
}

func breakObjects(r *rig) func() {
	set := func(value string) {
		r.must(r.widgets(r.sick, first).update(nameOf(r.sick.Name, first, kept), value))
		r.must(r.templates(first).update(nameOf(fleettest.HubName, first, kept), value))
	}
	set(undecodable)
	return func() { set("3s") }
}

// rotate returns once the server refuses the old token. That is revoked as soon as the Secret is written,
// so a way may meet a 401 before it has read the new one.
func rotate(r *rig) func() {
	old := r.accountOf(r.sick)
	r.must(r.sick.Rotate(r.Context()))
	r.awaitRefusal(old, first, apierrors.IsUnauthorized)
	// A way that still had the old token could go on with a watch that is open. This ends them all.
	r.sick.Cut()
	r.sick.Heal()
	return nil
}

// restore undoes a create, an update and a delete that every way has seen, and what the ways have written for them.
func restore(opts fleettest.RestoreOptions) func(*rig) func() {
	return func(r *rig) func() {
		backup, err := r.sick.Backup(r.Context())
		r.must(err)
		r.change()
		r.await("before the restore", r.converged)
		if !opts.NoOutage {
			r.sick.Cut() // The outage lasts until the checks of it are done.
		}
		r.must(r.sick.Restore(r.Context(), backup, opts))
		r.restored = true
		restored, err := r.widgets(r.sick, first).values()
		r.must(err)
		require.Equal(r, "1s", restored[nameOf(r.sick.Name, first, updated+"1")], "the restore undid nothing")
		return r.sick.Heal
	}
}

// accountOf returns a client with the credentials that the member's Secret has now.
func (r *rig) accountOf(m *member) client.Client {
	account, err := client.New(r.credentials(m), client.Options{Mapper: m.Client().RESTMapper()})
	r.must(err)
	return account
}

func (r *rig) awaitRefusal(account client.Client, in namespace, refused func(error) bool) {
	r.must(eventually(r.Context(), func() error {
		if err := account.List(r.Context(), &corev1.ConfigMapList{}, client.InNamespace(r.namespace(in)), client.Limit(1)); !refused(err) {
			return errors.Join(errors.New("the server does not refuse the account"), err)
		}
		return nil
	}))
}

// String is the outcome's cell in the manual.
func (o outcome) String() string {
	parts := []string{strings.Join(o.shows, ", "), o.words}
	return strings.Trim(strings.Join(parts, "; "), "; ")
}
