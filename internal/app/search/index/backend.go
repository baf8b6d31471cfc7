package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/opensearch-project/opensearch-go/v4"
	"github.com/opensearch-project/opensearch-go/v4/opensearchapi"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/util/logging"
)

const (
	probeTimeout = 10 * time.Second
	// unformedUUID is the UUID that an OpenSearch cluster reports before it has formed.
	unformedUUID = "_na_"
)

// ProbeResult is the outcome of a backend's last probe.
type ProbeResult struct {
	// Store is the UUID of the OpenSearch cluster that answered, if one did.
	Store string
	catalog.Condition
}

// backend is one list of addresses with one Secret. It reads the Secret before each probe, so it picks up rotations.
type backend struct {
	config search.OpenSearch
	stop   context.CancelFunc

	inUse credentials // only the probe uses it

	mu        sync.Mutex
	client    *opensearch.Client
	lastProbe ProbeResult
}

func (b *backend) state() (*opensearch.Client, ProbeResult) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.client, b.lastProbe
}

// run probes until ctx ends. It calls changed whenever the cluster UUID, the condition or the client changes.
func (b *backend) run(ctx context.Context, opts Options, changed func()) {
	defer b.use(ctx, nil)
	for ticks := time.Tick(opts.Interval); ; {
		had, before := b.state()
		lastProbe := b.probe(ctx, opts.Secrets)
		if ctx.Err() != nil {
			return
		}
		has, _ := b.state()
		// The wording of an outage varies, which is not worth a write of the status.
		reworded := has == had && lastProbe.Reason == before.Reason && (lastProbe.Reason == ReasonUnreachable || lastProbe.Reason == ReasonUntrusted)
		differs := lastProbe != before && !reworded
		if differs {
			logging.From(ctx).Info("The state of OpenSearch has changed", zap.String("clusterUUID", lastProbe.Store), zap.String("error", lastProbe.Message))
			b.mu.Lock()
			b.lastProbe = lastProbe
			b.mu.Unlock()
		}
		if differs || has != had {
			changed()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// probe keeps the current credentials if the Secret is missing or invalid, so that a registry deleted with its Secret is still purged.
func (b *backend) probe(ctx context.Context, secrets client.Reader) ProbeResult {
	condition := b.followSecret(ctx, secrets)
	c, _ := b.state()
	if c == nil {
		return ProbeResult{Condition: condition}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := call[opensearchapi.InfoResp](ctx, c, http.MethodGet, opensearchapi.InfoReq{})
	switch {
	case statusOf(err) == http.StatusUnauthorized:
		err = fmt.Errorf("%w; check the username and password in Secret %s", err, b.secret())
	case err == nil && (info.ClusterUUID == "" || info.ClusterUUID == unformedUUID):
		err = errors.New("the server names no cluster UUID: it is starting, or is not OpenSearch")
	}
	if err != nil {
		return ProbeResult{Condition: cmp.Or(condition, conditionOf(err))}
	}
	return ProbeResult{Store: info.ClusterUUID, Condition: condition}
}

func (b *backend) secret() client.ObjectKey { return client.ObjectKey(b.config.SecretRef) }

func (b *backend) followSecret(ctx context.Context, secrets client.Reader) catalog.Condition {
	reading, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var secret corev1.Secret
	had, _ := b.state()
	switch err := secrets.Get(reading, b.secret(), &secret); {
	case apierrors.IsNotFound(err):
		return catalog.Condition{Reason: ReasonSecretMissing, Message: fmt.Sprintf("the hub has no Secret %s; create it with username and password", b.secret())}
	case err != nil && had != nil && !apierrors.IsForbidden(err):
		return catalog.Condition{} // An outage of the hub says nothing about the backend.
	case err != nil:
		return catalog.Condition{Reason: ReasonSecretMissing, Message: fmt.Sprintf("cannot read Secret %s: %v", b.secret(), err)}
	}
	read, err := readCredentials(&secret)
	if err == nil && (had == nil || read != b.inUse) {
		var c *opensearch.Client
		if c, err = newClient(ctx, b.config.Addresses, read); err == nil {
			b.inUse = read
			b.use(ctx, c)
		}
	}
	if err != nil {
		return catalog.Condition{Reason: ReasonSecretInvalid, Message: fmt.Sprintf("Secret %s: %v", b.secret(), err)}
	}
	return catalog.Condition{}
}

func (b *backend) use(ctx context.Context, c *opensearch.Client) {
	b.mu.Lock()
	old := b.client
	b.client = c
	b.mu.Unlock()
	if old == nil {
		return
	}
	if err := old.Close(); err != nil {
		logging.From(ctx).Error("Cannot close the OpenSearch client", zap.Error(err))
	}
}
