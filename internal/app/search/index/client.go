package index

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/opensearch-project/opensearch-go/v4"
	"github.com/opensearch-project/opensearch-go/v4/opensearchtransport"
	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/skein/skein/internal/app/search/catalog"
)

const (
	requestTimeout = time.Minute
	maxExplanation = 300
)

// Why a backend is not ready.
const (
	ReasonConnecting    = "Connecting"
	ReasonSecretMissing = "SecretMissing"
	ReasonSecretInvalid = "SecretInvalid"
	ReasonUnreachable   = "Unreachable"
	ReasonUntrusted     = "Untrusted"
	ReasonUnauthorized  = "Unauthorized"
	ReasonForbidden     = "Forbidden"
	ReasonRefused       = "Refused"
	ReasonIndexing      = "Indexing"
	ReasonPurging       = "Purging"
	ReasonRejected      = "DocumentsRejected"
)

// credentials are comparable, and are never printed.
type credentials struct{ user, password, authorities string }

func readCredentials(secret *corev1.Secret) (credentials, error) {
	// A value that was read from a file often ends with a newline.
	line := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	c := credentials{user: line("username"), password: line("password"), authorities: line("ca.crt")}
	if documented := line("userName"); c.user == "" {
		c.user = documented
	} else if documented != "" && documented != c.user {
		return c, errors.New("its username and userName differ; keep one")
	}
	if (c.user == "") != (c.password == "") {
		return c, errors.New("it needs both username and password, or neither")
	}
	return c, nil
}

// newClient returns a client that works until ctx ends or it is closed.
func newClient(ctx context.Context, addresses []string, c credentials) (*opensearch.Client, error) {
	config := opensearchtransport.Config{
		Context: ctx, Username: c.user, Password: c.password, RequestTimeout: requestTimeout,
		Transport: utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}),
		// Each node is tried once. The mirror retries with backoff.
		DisableRetry: len(addresses) == 1, MaxRetries: len(addresses) - 1,
		// These polls would need more permissions, and serve a router that is not in use.
		NodeStatsInterval: -1, MaxRetryClusterHealth: -1,
	}
	if c.authorities != "" {
		config.CACert = []byte(c.authorities)
	}
	for _, address := range addresses {
		parsed, err := url.Parse(strings.TrimRight(address, "/"))
		if err != nil {
			return nil, err
		}
		config.URLs = append(config.URLs, parsed)
	}
	transport, err := opensearchtransport.New(config)
	return &opensearch.Client{Transport: transport}, err
}

// responseError is an error status from OpenSearch, for a request or for one item of a bulk request.
type responseError struct {
	status       int
	kind, reason string
}

func (r *responseError) Error() string {
	message := fmt.Sprintf("OpenSearch answered %d %s", r.status, http.StatusText(r.status))
	if r.kind != "" {
		message += fmt.Sprintf(": %.*s", maxExplanation, r.kind+": "+r.reason)
	}
	return message
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*responseError](err); ok {
		return r.status
	}
	return 0
}

// call returns a *responseError for an error status. It quotes only OpenSearch's own messages, since a proxy's error page may contain the
// credentials.
func call[T any](ctx context.Context, c *opensearch.Client, method string, request opensearch.Request) (answer T, err error) {
	response, err := opensearch.Do(ctx, c, method, request, &answer)
	switch {
	case errors.Is(err, opensearch.ErrJSONUnmarshalBody):
		return answer, errors.New("the answer is not OpenSearch's")
	case err != nil || !response.IsError():
		return answer, err
	}
	failure := &responseError{status: response.StatusCode}
	if explained, ok := errors.AsType[*opensearch.StructError](opensearch.ParseError(response)); ok {
		failure.kind, failure.reason = explained.Err.Type, explained.Err.Reason
	}
	return answer, failure
}

func conditionOf(err error) catalog.Condition {
	reason := ReasonRefused
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := statusOf(err); {
	case untrusted:
		reason = ReasonUntrusted
	case errors.Is(err, errReplaced):
		reason = ReasonIndexing
	case status == 0 || status >= http.StatusBadGateway:
		reason = ReasonUnreachable
	case status == http.StatusUnauthorized:
		reason = ReasonUnauthorized
	case status == http.StatusForbidden:
		reason = ReasonForbidden
	}
	return catalog.Condition{Reason: reason, Message: err.Error()}
}
