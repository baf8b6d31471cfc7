package transport

import (
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// streamWindow is how much of one response may wait in memory to be read. Servers send lists faster than they are decoded,
// so Go's default of 4 MiB would be held for each kind on each cluster. This allows 5 MB a second over a round trip of 100 ms.
const streamWindow = 512 << 10

// limitWindow sets HTTP/2's flow control, which client-go has no option for, on a transport that has not been used yet.
func limitWindow(rt http.RoundTripper) http.RoundTripper {
	switch rt := rt.(type) {
	case *http.Transport:
		rt.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow}
	case utilnet.RoundTripperWrapper:
		limitWindow(rt.WrappedRoundTripper())
	}
	return rt
}
