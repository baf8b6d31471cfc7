package multicluster

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/secrets"
	"github.com/skein/skein/pkg/kubeconfig"
)

// useSecrets has the watcher take its clusters from the Secrets that package kubeconfig can read.
func (w *Watcher) useSecrets() error {
	conventions, err := w.opts.Secrets.Enabled()
	if err != nil {
		return err
	}
	opts := secrets.Options{
		Namespaces:        distinctNamespaces(w.opts.Namespaces),
		Watcher:           w.opts.Name,
		Trim:              func(secret *corev1.Secret) { kubeconfig.Trim(secret, w.opts.Secrets) },
		Read:              w.readSecret,
		ReasonInvalidName: kubeconfig.ReasonInvalidName,
		NameAnnotation:    kubeconfig.NameAnnotation,
		MayBeEmpty:        len(w.opts.Providers) > 0,
	}
	for _, convention := range conventions {
		byLabel, byField, err := convention.Selectors()
		if err != nil {
			return err
		}
		opts.Conventions = append(opts.Conventions, secrets.Convention{Name: string(convention), Labels: byLabel, Fields: byField, Own: convention == kubeconfig.Skein})
	}
	w.secrets = secrets.New(w.fleet, opts)
	return nil
}

func (w *Watcher) readSecret(secret *corev1.Secret) []cluster.Registration {
	clusters, err := kubeconfig.Read(secret, w.opts.Secrets)
	if err != nil {
		clusters = []kubeconfig.Cluster{{Err: err}}
	}
	registrations := make([]cluster.Registration, len(clusters))
	for n, c := range clusters {
		registrations[n] = cluster.Registration{
			Name: c.Name, Config: c.Config, Namespaces: c.Namespaces, Issued: c.Issued, Expires: c.Expires, Err: c.Err, Reason: reasonOf(c.Err, kubeconfig.ReasonMalformed),
		}
	}
	return registrations
}

// reasonOf gives fallback for an error that states no reason.
func reasonOf(err error, fallback string) string {
	if err == nil {
		return ""
	}
	if fault, ok := errors.AsType[*kubeconfig.Error](err); ok && fault.Reason != "" {
		return fault.Reason
	}
	return fallback
}
