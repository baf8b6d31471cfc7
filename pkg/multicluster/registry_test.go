package multicluster

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/skein/skein/pkg/kubeconfig"
)

// holdings maps each name to the Secret that was last granted it.
type holdings map[string]string

func (h holdings) grant(c claim)         { h[c.Name] = c.secret.Name }
func (h holdings) revoke(name string)    { delete(h, name) }
func (holdings) doubt()                  {}
func (holdings) reject(claim, Rejection) {}

// confirm runs the check of orphans against a hub that has one skv2 Secret, or none.
func confirm(t require.TestingT, r *registry, live *corev1.Secret) bool {
	confirmed, err := r.confirmOrphans(func() (liveSecrets, error) {
		if live == nil {
			return nil, nil
		}
		return liveSecrets{kubeconfig.SKV2: {{ObjectMeta: live.ObjectMeta}}}, nil
	})
	require.NoError(t, err)
	return confirmed
}

func secretAged(n int, created time.Time, version int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: strconv.Itoa(n), UID: types.UID(strconv.Itoa(n)), CreationTimestamp: metav1.NewTime(created), ResourceVersion: strconv.Itoa(version),
	}}
}

// In whatever order claims come and go, each name is with its oldest claimant, and every other claim is rejected.
func TestOldestClaimHoldsEachName(t *testing.T) {
	const secrets = 4
	rapid.Check(t, func(t *rapid.T) {
		var r registry
		got, claims := holdings{}, map[int][]string{}
		r.open(got)
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				n := rapid.IntRange(0, secrets-1).Draw(t, "secret")
				claims[n] = rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "names")
				var clusters []kubeconfig.Cluster
				for _, name := range claims[n] {
					clusters = append(clusters, kubeconfig.Cluster{Name: name})
				}
				r.put(kubeconfig.Istio, secretAged(n, time.Unix(int64(n), 0), 1), clusters)
			},
			"remove": func(t *rapid.T) {
				n := rapid.IntRange(0, secrets-1).Draw(t, "secret")
				delete(claims, n)
				r.remove(kubeconfig.Istio, secretAged(n, time.Unix(int64(n), 0), 1))
			},
			"": func(t *rapid.T) {
				confirm(t, &r, nil)
				want := holdings{}
				var wantRejected, gotRejected []string
				for n := range secrets {
					for _, name := range claims[n] {
						if want[name] == "" {
							want[name] = strconv.Itoa(n)
						} else {
							wantRejected = append(wantRejected, fmt.Sprint(n, name))
						}
					}
				}
				for _, rejection := range r.rejections() {
					gotRejected = append(gotRejected, rejection.Secret.Name+rejection.Cluster)
				}
				require.Equal(t, want, got)
				require.ElementsMatch(t, wantRejected, gotRejected)
				require.Len(t, r.bidders, len(want), "names that nobody claims must be forgotten")
			},
		})
	})
}

func TestTieGoesToTheFirstWrittenAndThenStays(t *testing.T) {
	var r registry
	got, now, east := holdings{}, time.Unix(1, 0), []kubeconfig.Cluster{{Name: "east"}}
	r.put(kubeconfig.Skein, secretAged(1, now, 100), east)
	r.put(kubeconfig.Skein, secretAged(2, now, 99), east)
	require.Empty(t, got)
	r.open(got)
	require.Equal(t, holdings{"east": "2"}, got)

	r.put(kubeconfig.Skein, secretAged(2, now, 101), east)
	require.Equal(t, holdings{"east": "2"}, got)
}

func TestSecretOfTwoConventionsIgnoresTheSlowerWatch(t *testing.T) {
	var r registry
	got, now := holdings{}, time.Unix(1, 0)
	r.open(got)
	r.put(kubeconfig.Skein, secretAged(1, now, 2), []kubeconfig.Cluster{{Name: "new"}})
	r.put(kubeconfig.SKV2, secretAged(1, now, 1), []kubeconfig.Cluster{{Name: "old"}})
	r.remove(kubeconfig.Skein, secretAged(1, now, 3))
	require.Equal(t, holdings{"new": "1"}, got)
	r.remove(kubeconfig.SKV2, secretAged(1, now, 4))
	confirm(t, &r, nil)
	require.Empty(t, got)
}

func TestOnlyAHoldersSoleNameSurvivesASlip(t *testing.T) {
	east := kubeconfig.Cluster{Name: "east"}
	slip := kubeconfig.Cluster{Err: &kubeconfig.Error{Reason: kubeconfig.ReasonInvalidName, Message: "slip"}}
	for name, c := range map[string]struct {
		rival  bool
		before []kubeconfig.Cluster
		want   holdings
	}{
		"the holder":                      {before: []kubeconfig.Cluster{east}, want: holdings{"east": "2"}},
		"the bad name was there already":  {before: []kubeconfig.Cluster{east, slip}, want: holdings{}},
		"a Secret that had lost the name": {rival: true, before: []kubeconfig.Cluster{east}, want: holdings{}},
	} {
		var r registry
		got, older := holdings{}, secretAged(1, time.Unix(1, 0), 1)
		r.open(got)
		if c.rival {
			r.put(kubeconfig.Istio, older, []kubeconfig.Cluster{east})
		}
		r.put(kubeconfig.Istio, secretAged(2, time.Unix(2, 0), 2), c.before)
		r.put(kubeconfig.Istio, secretAged(2, time.Unix(2, 0), 3), []kubeconfig.Cluster{slip})
		r.remove(kubeconfig.Istio, older)
		confirm(t, &r, nil)
		require.Equal(t, c.want, got, name)
	}
}

// revocations counts the removals among the decisions.
type revocations struct {
	holdings
	count int
}

func (r *revocations) revoke(string) { r.count++ }

func TestNameIsRemovedOnlyIfItWasEverUnclaimed(t *testing.T) {
	const deletedAt = 10
	now, east := time.Unix(1, 0), []kubeconfig.Cluster{{Name: "east"}}
	for name, c := range map[string]struct {
		late     *corev1.Secret
		inferred bool
		want     int
	}{
		"the same Secret under another convention": {late: secretAged(1, now, deletedAt+1)},
		"a rival from before the deletion":         {late: secretAged(2, now, deletedAt-1)},
		"a deletion at an unknown time":            {late: secretAged(2, now, deletedAt+1), inferred: true},
		"a new Secret after the deletion":          {late: secretAged(2, now, deletedAt+1), want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var r registry
			got := &revocations{holdings: holdings{}}
			r.open(got)
			r.put(kubeconfig.Skein, secretAged(1, now, 1), east)
			gone := secretAged(1, now, deletedAt)
			if c.inferred {
				gone.ResourceVersion = ""
			}
			r.remove(kubeconfig.Skein, gone)

			require.Equal(t, c.want > 0, confirm(t, &r, c.late), "only a Secret that could bridge the name is waited for")
			r.put(kubeconfig.SKV2, c.late, east)
			require.True(t, confirm(t, &r, c.late))
			require.Equal(t, c.want, got.count)
			require.Equal(t, holdings{"east": c.late.Name}, got.holdings)
		})
	}
}
