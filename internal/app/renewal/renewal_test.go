package renewal

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/kube/finalizer"
	"github.com/skein/skein/pkg/kubeconfig"
)

// tokenOf returns a token that lasts an hour.
func tokenOf(account string, age time.Duration) string {
	issued := time.Now().Add(-age)
	claims := fmt.Sprintf(`{"sub":"system:serviceaccount:ns:%s","iat":%d,"exp":%d}`, account, issued.Unix(), issued.Add(time.Hour).Unix())
	return "header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".signature"
}

// rig is a renewer, a fake hub with one Secret, and a stand-in for the member.
type rig struct {
	renewer
	t      *testing.T
	hub    client.Client
	secret *corev1.Secret
	// issue answers a request for a token, and refused fails its probe.
	issue   func(w http.ResponseWriter, req *http.Request)
	refused string
	asked   chan string
}

func newRig(t *testing.T, token string) *rig {
	t.Helper()
	r := &rig{t: t, asked: make(chan string, 10)}
	r.issues(tokenOf("east", 0))
	member := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Path != "/api":
			r.asked <- req.URL.Path + " " + req.Header.Get("Authorization")
			r.issue(w, req)
		case req.Header.Get("Authorization") == "Bearer "+r.refused:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			assert.NoError(t, json.NewEncoder(w).Encode(metav1.APIVersions{Versions: []string{"v1"}}))
		}
	}))
	t.Cleanup(member.Close)
	file, err := kubeconfig.FromRESTConfig("east", &rest.Config{Host: member.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	require.NoError(t, err)
	r.secret, err = kubeconfig.ToSecret(kubeconfig.Skein, "hub", "east", file)
	require.NoError(t, err)
	r.secret.Annotations = map[string]string{joined.LifetimeAnnotation: "1h"}
	r.secret.Data[dataKey] = append(r.secret.Data[dataKey], "# a comment\n"...)
	r.hub = fake.NewClientBuilder().WithObjects(r.secret).Build()
	r.store = secretStore{reader: r.hub, writer: r.hub}
	return r
}

func (r *rig) issues(token string) {
	r.issue = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(r.t, json.NewEncoder(w).Encode(authenticationv1.TokenRequest{Status: authenticationv1.TokenRequestStatus{Token: token}}))
	}
}

func (r *rig) stored() *corev1.Secret {
	secret := &corev1.Secret{}
	assert.NoError(r.t, r.hub.Get(context.Background(), client.ObjectKeyFromObject(r.secret), secret))
	return secret
}

func (r *rig) edit(change func(*corev1.Secret)) {
	secret := r.stored()
	change(secret)
	assert.NoError(r.t, r.hub.Update(context.Background(), secret))
}

// registration is what a watcher makes of the stored Secret.
func (r *rig) registration() cluster.Registration {
	secret := r.stored()
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	c, err := r.store.read(secret)
	return cluster.Registration{Name: c.Name, Config: c.Config, Issued: c.Issued, Expires: c.Expires, Err: err, Source: secret}
}

func (r *rig) step() (time.Duration, error) { return r.renewIfDue(r.t.Context(), r.registration()) }

func (r *rig) requireWait(want time.Duration) {
	r.t.Helper()
	wait, err := r.step()
	require.NoError(r.t, err)
	require.InEpsilon(r.t, float64(want), float64(wait), 0.3)
}

func TestATokenIsDueAfterAThirdOfItsOwnLife(t *testing.T) {
	r := newRig(t, tokenOf("east", 10*time.Minute))
	r.edit(func(s *corev1.Secret) { s.Annotations[joined.LifetimeAnnotation] = "720h" }) // The member has capped that.
	r.requireWait(10 * time.Minute)
	require.Empty(t, r.asked)
}

func TestOnlyTheTokenChanges(t *testing.T) {
	old, fresh := tokenOf("east", 21*time.Minute), tokenOf("east", 0)
	r := newRig(t, old)
	r.issues(fresh)
	r.requireWait(20 * time.Minute)
	require.Equal(t, "/api/v1/namespaces/ns/serviceaccounts/east/token Bearer "+old, <-r.asked)
	require.Equal(t, strings.Replace(string(r.secret.Data[dataKey]), old, fresh, 1), string(r.stored().Data[dataKey]))
}

func TestALongTokenNeedsNoRequest(t *testing.T) {
	r := newRig(t, tokenOf("east", 50*time.Minute))
	r.edit(func(s *corev1.Secret) { s.Annotations = nil })
	r.store.reader, r.store.writer = nil, nil
	r.requireWait(recheck)
}

func TestAMembersSlowClockCausesNoStreamOfRenewals(t *testing.T) {
	r := newRig(t, tokenOf("east", 41*time.Minute))
	r.issues(tokenOf("east", 40*time.Minute))
	r.requireWait(20 * time.Minute)
	r.requireWait(20 * time.Minute)
	require.Len(t, r.asked, 1)
}

func TestAnEditDuringARenewalIsKept(t *testing.T) {
	r := newRig(t, tokenOf("east", 30*time.Minute))
	issue := r.issue
	r.issue = func(w http.ResponseWriter, req *http.Request) {
		r.edit(func(s *corev1.Secret) { s.Data[dataKey] = append(s.Data[dataKey], "# an edit\n"...) })
		issue(w, req)
	}
	_, err := r.step()
	require.ErrorIs(t, err, errEdited)
	r.issue = issue
	r.requireWait(20 * time.Minute)
	require.Contains(t, string(r.stored().Data[dataKey]), "# an edit")
}

func TestAnUnusableAnswerIsNotStored(t *testing.T) {
	old, fresh := tokenOf("east", 30*time.Minute), tokenOf("east", 0)
	for name, test := range map[string]struct {
		prepare func(*rig)
		want    string
	}{
		"refused":         {func(r *rig) { r.issues(fresh); r.refused = fresh }, "trying the new token"},
		"empty":           {func(r *rig) { r.issues("") }, "is not a token"},
		"another account": {func(r *rig) { r.issues(tokenOf("west", 0)) }, "is not a token"},
		"several lines":   {func(r *rig) { r.issues(fresh + "\n    as: someone") }, "is not a token"},
		"a page that repeats the request": {func(r *rig) {
			r.issue = func(w http.ResponseWriter, req *http.Request) {
				http.Error(w, req.Header.Get("Authorization"), http.StatusBadGateway)
			}
		}, "Bearer ***"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, old)
			test.prepare(r)
			_, err := r.step()
			require.ErrorContains(t, err, test.want)
			require.NotContains(t, err.Error(), "signature")
			require.Equal(t, r.secret.Data, r.stored().Data)
		})
	}
}

func TestADeletedSecretIsRenewedOnlyForAHook(t *testing.T) {
	for name, want := range map[string]time.Duration{finalizer.LeavingPrefix + "a.b": 20 * time.Minute, "example.com/backup": recheck} {
		r := newRig(t, tokenOf("east", 30*time.Minute))
		r.edit(func(s *corev1.Secret) { s.Finalizers = []string{name} })
		require.NoError(t, r.hub.Delete(t.Context(), r.stored()))
		r.requireWait(want)
	}
}

// Neither change is a rotation, so nothing wakes the renewer.
func TestASecretThatComesBackOrGainsALifetimeIsRenewedInTime(t *testing.T) {
	r := newRig(t, tokenOf("east", 30*time.Minute))
	known := r.registration()
	require.NoError(t, r.hub.Delete(t.Context(), r.stored()))
	wait, err := r.renewIfDue(t.Context(), known)
	require.NoError(t, err)
	require.Less(t, wait, joined.MinLifetime/renewalsPerLifetime)

	r.secret.ResourceVersion, r.secret.Annotations = "", nil
	require.NoError(t, r.hub.Create(t.Context(), r.secret))
	wait, err = r.step()
	require.NoError(t, err)
	require.Less(t, wait, joined.MinLifetime/renewalsPerLifetime)

	r.edit(func(s *corev1.Secret) { s.Annotations = map[string]string{joined.LifetimeAnnotation: "1h"} })
	r.requireWait(20 * time.Minute)
}
