package debug_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/debug"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/translate"
)

func TestTranslationSaysWhyAnObjectExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := fleettest.Fake(t, fleettest.FakeOptions{Members: []string{"east", "west"}})
		copies := translate.New("copies", fleet.Watcher, translate.Options{})
		in, out := translate.Watch[*corev1.Secret](copies, translate.InputOptions{}), translate.Write[*corev1.Secret](copies, translate.OutputOptions{})
		require.NoError(t, copies.Each(t.Context(), in.Keys(), func(_ context.Context, key translate.Key, run *translate.Run) error {
			if secret, found := in.Get(run, "east", key); found {
				out.Add(run, "west", secret)
			}
			return nil
		}))
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "token"}, Data: map[string][]byte{"token": []byte("hidden")}}
		require.NoError(t, fleet.Member("east").Client().Create(t.Context(), secret))
		synctest.Wait()

		ask := func(query string) string {
			answer := httptest.NewRecorder()
			debug.Translation(copies).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+query, nil))
			return answer.Body.String()
		}
		assert.JSONEq(t, `{"keys": [{"namespace": "shop", "name": "token", "reads": ["Secret shop/token on cluster \"east\""], "outputs": [
			{"cluster": "west", "apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": "token", "state": "Current", "sources": ["east/shop"]}
		]}]}`, ask("resourceTypes=secrets"))
		assert.JSONEq(t, `{"keys": []}`, ask("clusters=east"))
	})
}
