package transport

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"k8s.io/client-go/rest"
)

func TestAPoolTellsTheServerItsWindow(t *testing.T) {
	var window uint32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		assert.NoError(t, err)
		frame, err := http2.NewFramer(conn, conn).ReadFrame()
		if settings, ok := frame.(*http2.SettingsFrame); assert.True(t, ok, err) {
			window, _ = settings.Value(http2.SettingInitialWindowSize)
		}
	}}
	server.StartTLS()
	pool, err := NewPool(t.Context(), &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	require.NoError(t, err)
	require.Error(t, pool.Probe(t.Context(), bulkTimeout), "the server hangs up")
	server.Close()
	require.EqualValues(t, streamWindow, window)
}
