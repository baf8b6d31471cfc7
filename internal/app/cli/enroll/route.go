package enroll

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/transport"
)

// route is how the hub reaches a member: an address and TLS settings, with no credentials.
type route struct {
	*rest.Config
	// untried is why it could not be tried from this machine.
	untried error
}

// router finds the route to store.
type router struct {
	// admin is the administrator's route, which may lead through a gateway.
	admin *rest.Config
	// ownCA is the one that the member gives its Pods, if that can be read.
	ownCA []byte
}

func (m member) router(ctx context.Context) (router, error) {
	r := router{admin: rest.AnonymousClientConfig(m.config)}
	server, _, err := rest.DefaultServerUrlFor(m.config)
	if err := errors.Join(err, rest.LoadTLSFiles(r.admin)); err != nil {
		return r, fmt.Errorf("reading the kubeconfig's address and CA: %w", err)
	}
	r.admin.Host, r.admin.CAFile = strings.TrimRight(server.String(), "/"), ""
	published := &corev1.ConfigMap{}
	if err := m.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: "kube-root-ca.crt"}, published); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return r, fmt.Errorf("reading the member's CA: %w", err)
	}
	r.ownCA = []byte(published.Data[corev1.ServiceAccountRootCAKey])
	return r, nil
}

// candidates returns server with the administrator's TLS settings and, if the member's own CA is known, with that.
func (r router) candidates(server string) (asAdmin, withOwnCA *rest.Config) {
	asAdmin = rest.CopyConfig(r.admin)
	asAdmin.Host = server
	if len(r.ownCA) > 0 {
		withOwnCA = rest.CopyConfig(asAdmin)
		withOwnCA.TLSClientConfig = rest.TLSClientConfig{CAData: r.ownCA}
	}
	return asAdmin, withOwnCA
}

// leadsTo reports whether server is sure to lead where the stored credentials do.
func (r router) leadsTo(server string, stored *rest.Config) bool {
	asAdmin, withOwnCA := r.candidates(server)
	return sameServer(asAdmin, stored) || withOwnCA != nil && sameServer(withOwnCA, stored)
}

// to returns a route to server on which token works. An address other than the administrator's may be one that only the hub reaches.
func (r router) to(ctx context.Context, server, token string) (route, error) {
	asAdmin, withOwnCA := r.candidates(server)
	order := []*rest.Config{asAdmin, withOwnCA}
	if asAdmin.Insecure {
		slices.Reverse(order) // The hub verifies the member if it can.
	}
	var err error
	for _, config := range order {
		if config == nil {
			continue
		}
		if err = try(ctx, config, token); err == nil {
			return route{Config: config}, nil
		}
		if !isUntrusted(err) {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		return route{}, context.Cause(ctx)
	case server == r.admin.Host:
		return route{}, fmt.Errorf("the account's token does not work at %s: %w; if that is a gateway, pass the member's own address with --server", server, err)
	case isUntrusted(err) || errors.Is(err, transport.ErrRefused):
		return route{}, fmt.Errorf("the account's token does not work at %s: %w; check --server, which must be an address that this member's certificate names", server, err)
	}

	switch {
	case withOwnCA == nil || asAdmin.Insecure:
	case len(asAdmin.CAData) == 0 || try(ctx, r.admin, token) != nil:
		return route{withOwnCA, err}, nil //nolint:nilerr // The route carries the error, since only the hub may reach server.
	case !bytes.Contains(asAdmin.CAData, bytes.TrimSpace(r.ownCA)):
		// The administrator's gateway passes tokens on, so server may be either that or the member.
		asAdmin.CAData = slices.Concat(asAdmin.CAData, []byte("\n"), r.ownCA)
	}
	return route{asAdmin, err}, nil
}

// choose returns the route to the given server or, with none, keeps the address of an earlier join.
// If that came from a kubeconfig and no longer answers, the member has moved to the administrator's.
func (r router) choose(ctx context.Context, given string, earlier registration, token string) (route, error) {
	if stored := earlier.cluster.Config; given == "" && stored != nil && stored.Host != r.admin.Host {
		kept, err := r.to(ctx, stored.Host, token)
		if err == nil && (kept.untried == nil || earlier.secret.Annotations[adminServerAnnotation] != stored.Host) {
			return kept, nil
		}
	}
	return r.to(ctx, cmp.Or(given, r.admin.Host), token)
}

func try(ctx context.Context, config *rest.Config, token string) error {
	config = rest.CopyConfig(config)
	config.BearerToken = token
	return probe(ctx, config)
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}
