package secrets

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"pgregory.net/rapid"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/metrics"
	"github.com/skein/skein/internal/util/logging"
)

const invalidName = "InvalidName"

type owners = map[string]string

// fixture is a provider with no hub, and the registry that it writes to.
type fixture struct {
	*Provider
	// got maps each registered name to its Secret.
	got     owners
	removed int
	events  *record.FakeRecorder
}

func (f *fixture) Set(r cluster.Registration) { f.got[r.Name] = r.Source.GetName() }
func (*fixture) Synced()                      {}

func (f *fixture) Remove(name string) {
	delete(f.got, name)
	f.removed++
}

func newFixture(t require.TestingT) *fixture {
	series, err := metrics.New("secrets")
	require.NoError(t, err)
	fleet, _ := cluster.New(nil, series, zap.NewNop)
	f := &fixture{got: owners{}, events: &record.FakeRecorder{}}
	fleet.Recorder = f.events
	f.Provider = New(fleet, Options{ReasonInvalidName: invalidName, Read: func(secret *corev1.Secret) (clusters []cluster.Registration) {
		for name := range secret.Data {
			if name == typo {
				clusters = append(clusters, cluster.Registration{Err: errors.New("a typo"), Reason: invalidName})
			} else {
				clusters = append(clusters, cluster.Registration{Name: name})
			}
		}
		return clusters
	}})
	return f
}

func started(t require.TestingT) *fixture {
	f := newFixture(t)
	f.start(f)
	return f
}

// typo is the one name that the fixture cannot use.
const typo = "?"

func naming(secret *corev1.Secret, names ...string) *corev1.Secret {
	secret = secret.DeepCopy()
	secret.Data = map[string][]byte{}
	for _, name := range names {
		secret.Data[name] = nil
	}
	return secret
}

// confirmed checks the pending removals against a hub that has one skv2 Secret, or none.
func (f *fixture) confirmed(live *corev1.Secret) bool {
	return f.confirmRemovals(context.Background(), func(context.Context) (liveSecrets, error) {
		if live == nil {
			return nil, nil
		}
		return liveSecrets{"skv2": {{ObjectMeta: live.ObjectMeta}}}, nil
	}) == nil
}

func secretAged(n int, created time.Time, version int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: strconv.Itoa(n), UID: types.UID(strconv.Itoa(n)), CreationTimestamp: metav1.NewTime(created), ResourceVersion: strconv.Itoa(version),
	}}
}

// In whatever order Secrets come and go, each name is with the oldest that asks for it, and the others are rejected.
func TestOldestSecretOwnsEachName(t *testing.T) {
	const secrets = 4
	rapid.Check(t, func(t *rapid.T) {
		r := started(t)
		names := map[int][]string{}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				n := rapid.IntRange(0, secrets-1).Draw(t, "secret")
				names[n] = rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "names")
				r.put("istio", naming(secretAged(n, time.Unix(int64(n), 0), 1), names[n]...))
			},
			"remove": func(t *rapid.T) {
				n := rapid.IntRange(0, secrets-1).Draw(t, "secret")
				delete(names, n)
				r.remove("istio", secretAged(n, time.Unix(int64(n), 0), 1))
			},
			"": func(t *rapid.T) {
				r.confirmed(nil)
				want := owners{}
				var wantRejected, gotRejected []string
				for n := range secrets {
					for _, name := range names[n] {
						if want[name] == "" {
							want[name] = strconv.Itoa(n)
						} else {
							wantRejected = append(wantRejected, fmt.Sprint(n, name))
						}
					}
				}
				for _, rejection := range r.Rejections() {
					gotRejected = append(gotRejected, rejection.Secret.Name+rejection.Cluster)
				}
				require.Equal(t, want, r.got)
				require.ElementsMatch(t, wantRejected, gotRejected)
				require.Len(t, r.candidates, len(want), "names that no Secret has must be forgotten")
			},
		})
	})
}

func TestTieGoesToTheFirstWrittenAndThenStays(t *testing.T) {
	r, now := newFixture(t), time.Unix(1, 0)
	r.put("skein", naming(secretAged(1, now, 100), "east"))
	r.put("skein", naming(secretAged(2, now, 99), "east"))
	require.Empty(t, r.got)
	r.start(r)
	require.Equal(t, owners{"east": "2"}, r.got)

	r.put("skein", naming(secretAged(2, now, 101), "east"))
	require.Equal(t, owners{"east": "2"}, r.got)
}

func TestSecretOfTwoConventionsIgnoresTheSlowerWatch(t *testing.T) {
	r := started(t)
	now := time.Unix(1, 0)
	r.put("skein", naming(secretAged(1, now, 2), "new"))
	r.put("skv2", naming(secretAged(1, now, 1), "old"))
	r.remove("skein", secretAged(1, now, 3))
	require.Equal(t, owners{"new": "1"}, r.got)
	r.remove("skv2", secretAged(1, now, 4))
	r.confirmed(nil)
	require.Empty(t, r.got)
}

func TestOnlyAnOwnersSoleNameSurvivesATypo(t *testing.T) {
	for name, c := range map[string]struct {
		older  bool
		before []string
		want   owners
	}{
		"the owner":                       {before: []string{"east"}, want: owners{"east": "2"}},
		"the bad name was there already":  {before: []string{"east", typo}, want: owners{}},
		"a Secret that had lost the name": {older: true, before: []string{"east"}, want: owners{}},
	} {
		r := started(t)
		older := secretAged(1, time.Unix(1, 0), 1)
		if c.older {
			r.put("istio", naming(older, "east"))
		}
		r.put("istio", naming(secretAged(2, time.Unix(2, 0), 2), c.before...))
		r.put("istio", naming(secretAged(2, time.Unix(2, 0), 3), typo))
		r.remove("istio", older)
		r.confirmed(nil)
		require.Equal(t, c.want, r.got, name)
	}
}

func TestNameIsRemovedOnlyIfItEverLackedASecret(t *testing.T) {
	const deletedAt = 10
	now := time.Unix(1, 0)
	for name, c := range map[string]struct {
		late     *corev1.Secret
		inferred bool
		want     int
	}{
		"the same Secret under another convention": {late: secretAged(1, now, deletedAt+1)},
		"another Secret from before the deletion":  {late: secretAged(2, now, deletedAt-1)},
		"a deletion at an unknown time":            {late: secretAged(2, now, deletedAt+1), inferred: true},
		"a new Secret after the deletion":          {late: secretAged(2, now, deletedAt+1), want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := started(t)
			r.put("skein", naming(secretAged(1, now, 1), "east"))
			gone := secretAged(1, now, deletedAt)
			if c.inferred {
				gone.ResourceVersion = ""
			}
			r.remove("skein", gone)

			require.Equal(t, c.want > 0, r.confirmed(c.late), "only a Secret that could cancel the removal is waited for")
			r.put("skv2", naming(c.late, "east"))
			require.True(t, r.confirmed(c.late))
			require.Equal(t, c.want, r.removed)
			require.Equal(t, owners{"east": c.late.Name}, r.got)
		})
	}
}

func TestSecretOfTwoConventionsFollowsARestoredHub(t *testing.T) {
	now := time.Unix(1, 0)
	before, after := naming(secretAged(1, now, 5), "before"), naming(secretAged(1, now, 9), "after")
	for name, history := range map[string]func(r *fixture){
		"both watches go back": func(r *fixture) {
			r.put("skein", after)
			r.put("skv2", after)
			r.put("skein", before)
			r.put("skv2", before)
		},
		"another convention selects the restored copy": func(r *fixture) {
			r.put("skein", after)
			r.put("skv2", before)
			gone := after.DeepCopy()
			gone.ResourceVersion = ""
			r.remove("skein", gone)
		},
	} {
		r := started(t)
		history(r)
		require.True(t, r.confirmed(before), name)
		require.Equal(t, owners{"before": "1"}, r.got, name)
	}
}

func TestRemovalWaitsForAWatchThatHasMissedARestore(t *testing.T) {
	r, now := started(t), time.Unix(1, 0)
	restored := naming(secretAged(1, now, 5), "east")
	r.put("skv2", restored)
	r.put("skv2", naming(secretAged(1, now, 9), "renamed"))
	require.False(t, r.confirmed(restored))
	r.put("skv2", restored)
	require.True(t, r.confirmed(restored))
	require.Equal(t, owners{"east": "1"}, r.got)
	require.Equal(t, 1, r.removed, "only the name that the restore took away")
}

func TestRemovalIsRetriedUntilTheHubConfirmsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, secret := started(t), naming(secretAged(1, time.Unix(1, 0), 1), "east")
		var hubUp atomic.Bool
		var lists atomic.Int64
		go r.runRemovals(logging.Into(t.Context(), zap.NewNop()), func(context.Context) (liveSecrets, error) {
			if lists.Add(1); !hubUp.Load() {
				return nil, errors.New("the hub is down")
			}
			return liveSecrets{}, nil
		})
		r.put("skein", secret)
		r.remove("skein", secret)
		time.Sleep(time.Hour)
		synctest.Wait()
		require.Equal(t, owners{"east": "1"}, r.got)

		hubUp.Store(true)
		time.Sleep(maxConfirmRetry)
		synctest.Wait()
		require.Empty(t, r.got)
		lists.Store(0)
		time.Sleep(time.Hour)
		require.Zero(t, lists.Load())
	})
}

func TestRejectionsAreRecordedOnceAndEndWithTheirCause(t *testing.T) {
	r := started(t)
	r.events.Events = make(chan string, 10)
	require.True(t, r.Incomplete(), "no Secret has named a cluster")
	older, newer := naming(secretAged(1, time.Unix(1, 0), 1), "east"), naming(secretAged(2, time.Unix(2, 0), 2), "east", typo)
	r.put("istio", older)
	require.False(t, r.Incomplete())
	r.put("istio", newer)
	r.put("istio", newer)
	require.True(t, r.Incomplete(), "a name is unusable")
	require.Len(t, r.Rejections(), 2)
	require.Len(t, r.events.Events, 2)
	require.Equal(t, "Warning InvalidName a typo", <-r.events.Events)
	require.Contains(t, <-r.events.Events, "Warning NameConflict")

	r.remove("istio", newer)
	require.Empty(t, r.Rejections())
	require.False(t, r.Incomplete())
}
