package projection

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/cert"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/pkg/projection"
)

func (o *Options) completeSecretNamespaces() error {
	namespaces := &o.controller.Compiler.SecretNamespaces
	if slices.Contains(*namespaces, "*") {
		*namespaces = []string{metav1.NamespaceAll}
		return nil
	}
	for _, name := range *namespaces {
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			return fmt.Errorf("--datasource-namespaces: %q is not a namespace's name: %s", name, problems[0])
		}
	}
	if len(*namespaces) == 0 {
		*namespaces = []string{o.controller.APIService.WithDefaults().ServiceNamespace}
	}
	return nil
}

// readCABundle passes on the certificates alone, since anyone may read an APIService and the file may hold a key too.
func (o *Options) readCABundle() error {
	if o.caBundleFile == "" {
		return nil
	}
	certificates, err := cert.CertsFromFile(o.caBundleFile)
	if err == nil {
		o.controller.APIService.CABundle, err = cert.EncodeCertificates(certificates...)
	}
	if err != nil {
		return fmt.Errorf("--apiservice-ca-bundle-file: %w", err)
	}
	return nil
}

// follow gives the controller its clients and informers, and returns the informers to run.
func (o *Options) follow(ctx context.Context, cluster *rest.Config) (informers []cache.SharedIndexInformer, err error) {
	objects, err := metadata.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	inform := func(resource schema.GroupVersionResource, namespace, labels string) projection.Informer {
		narrow := func(list *metav1.ListOptions) { list.LabelSelector = labels }
		informer := metadatainformer.NewFilteredMetadataInformer(objects, resource, namespace, 0, nil, narrow).Informer()
		informers, err = append(informers, informer), errors.Join(err, informer.SetTransform(ctrlcache.TransformStripManagedFields()))
		return informer
	}

	c := &o.controller
	c.CRDs = inform(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), "", "")
	if o.watch {
		c.Projections = inform(v1alpha1.SchemeGroupVersion.WithResource("customresourceprojections"), "", "")
	}
	if c.APIService.Enabled {
		c.APIServices = inform(registrationv1.SchemeGroupVersion.WithResource("apiservices"), "", "")
	}
	optedIn := ""
	if o.requireOptIn {
		optedIn = v1alpha1.AllowProjectionLabel + "=true"
	}
	for _, namespace := range c.Compiler.SecretNamespaces {
		if !o.dsnFromEnv {
			c.Secrets = append(c.Secrets, inform(corev1.SchemeGroupVersion.WithResource("secrets"), namespace, optedIn))
		}
	}
	if err != nil {
		return nil, err
	}
	if c.Client, err = dynamic.NewForConfig(cluster); err != nil {
		return nil, err
	}
	if c.Events, err = typedcorev1.NewForConfig(cluster); err != nil || !o.watch {
		return informers, err
	}
	return informers, installCRD(ctx, cluster)
}

func installCRD(ctx context.Context, cluster *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := apiextensionsv1.AddToScheme(scheme); err != nil {
		return err
	}
	c, err := client.New(cluster, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	installed, err := crds.InstallMissing(ctx, c, v1alpha1.SchemeGroupVersion.Group)
	for _, name := range installed {
		logr.FromContextOrDiscard(ctx).Info("Installed a CRD", "name", name)
	}
	return err
}

// delegate has the cluster say who a caller is and what they may do.
func (o *Options) delegate(cluster *rest.Config, config *server.Config) (err error) {
	files := []*string{&o.authentication.RemoteKubeConfigFile, &o.authorization.RemoteKubeConfigFile}
	if err := kubefile.CheckAll([]string{*files[0], *files[1]}); err != nil {
		return err
	}
	// k8s.io/apiserver takes the pod's account or a file's current context, and no rest.Config. It reads each file once.
	if pod, notInPod := rest.InClusterConfig(); notInPod != nil || pod.Host != cluster.Host || pod.BearerTokenFile != cluster.BearerTokenFile {
		for _, file := range files {
			if *file != "" {
				continue
			}
			path, closePipe, failure := kubefile.Pipe(contextName, cluster)
			if failure != nil {
				return failure
			}
			defer func() { err = errors.Join(err, closePipe()) }()
			*file = path
		}
	}
	if err := o.authentication.ApplyTo(&config.Authentication, config.SecureServing, nil); err != nil {
		return fmt.Errorf("delegating authentication to %s: %w", cluster.Host, err)
	}
	if err := o.authorization.ApplyTo(&config.Authorization); err != nil {
		return fmt.Errorf("delegating authorization to %s: %w", cluster.Host, err)
	}
	return nil
}
