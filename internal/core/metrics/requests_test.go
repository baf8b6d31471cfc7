package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

type refusing struct{}

func (refusing) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("removed") }

func TestRequestAfterARemovalLeavesNoSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, err := New("late")
		require.NoError(t, err)
		ctx, remove := context.WithCancel(t.Context())
		defer remove()
		server := &url.URL{Scheme: "http", Host: "late"}
		client, err := discovery.NewDiscoveryClientForConfig(&rest.Config{Host: server.String(), Transport: m.DropLateRequests(ctx, server)(refusing{})})
		require.NoError(t, err)
		hostsAfterARequest := func() map[string]float64 {
			require.Error(t, client.RESTClient().Post().Do(t.Context()).Error())
			time.Sleep(countDelay)
			synctest.Wait()
			return served(t, "rest_client_requests_total", "host")
		}
		require.Contains(t, hostsAfterARequest(), "late")
		remove()
		require.Empty(t, hostsAfterARequest())
	})
}
