package projection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/version"
	apimetrics "k8s.io/apiserver/pkg/endpoints/metrics"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/component-base/metrics/legacyregistry"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/skein/skein/pkg/projection"
)

// watchGrace is how long open watches have to end when the server stops.
const watchGrace = 5 * time.Second

// Run serves until ctx ends. cluster is nil if the options were completed for none.
func (o *Options) Run(ctx context.Context, cluster *rest.Config, say func(string, ...any)) (err error) {
	var informers []cache.SharedIndexInformer
	if cluster != nil {
		informers, err = o.follow(ctx, cluster)
	} else {
		err = o.prepareStandalone(ctx)
	}
	if err != nil {
		return err
	}
	config, err := o.listen(ctx, cluster)
	if err != nil {
		return err
	}
	o.controller.Router = projection.NewRouter(config.Authorization.Authorizer)
	controller, err := projection.NewController(o.controller)
	if err != nil {
		return err
	}
	apiserver, err := o.newServer(config, controller)
	if err != nil {
		return err
	}

	if cluster == nil {
		apiserver.Handler.NonGoRestfulMux.HandlePrefix("/api/v1/namespaces/", anyNamespace())
	}

	// The controller outlives the listener, so that the requests under way are answered.
	behind, drained := context.WithCancel(context.WithoutCancel(ctx))
	defer drained()
	running, ctx := errgroup.WithContext(ctx)
	for _, informer := range informers {
		running.Go(func() error { informer.RunWithContext(behind); return nil })
	}
	if o.kubeconfigToWrite != "" {
		running.Go(func() error { return o.publishKubeconfig(ctx, controller, config.SecureServing, say) })
	}
	running.Go(func() error { return controller.Start(behind) })
	running.Go(func() error { defer drained(); return apiserver.PrepareRun().RunWithContext(ctx) })
	return running.Wait()
}

// listen takes the port, and sets up authentication and authorization.
func (o *Options) listen(ctx context.Context, cluster *rest.Config) (*server.Config, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config := server.NewConfig(serializer.NewCodecFactory(scheme))
	config.EffectiveVersion, config.ShutdownWatchTerminationGracePeriod = libraryVersion{compatibility.DefaultBuildEffectiveVersion()}, watchGrace
	config.EnableIndex, config.EnableDiscovery, config.EnableProfiling, config.EnableMetrics = false, false, false, false
	config.ExternalAddress = o.controller.APIService.ServiceName + "." + o.controller.APIService.ServiceNamespace + ".svc"

	if err := o.chooseCertificate(ctx, config.ExternalAddress); err != nil {
		return nil, err
	}
	if err := o.serving.WithLoopback().ApplyToConfig(config); err != nil {
		return nil, fmt.Errorf("serving HTTPS: %w", err)
	}
	if cluster != nil {
		return config, o.delegate(cluster, config)
	}
	allowEveryone(config)
	return config, nil
}

// libraryVersion reports the version of k8s.io/apiserver, in place of a placeholder that kubectl cannot parse.
type libraryVersion struct {
	basecompatibility.EffectiveVersion
}

func (v libraryVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion = "v" + v.BinaryVersion().WithPatch(0).String()
	return info
}

func (o *Options) newServer(config *server.Config, controller *projection.Controller) (*server.GenericAPIServer, error) {
	ready := controller.Ready
	if o.requireAll {
		ready = controller.AllServing
	}
	config.AddReadyzChecks(healthz.NamedCheck("projections", ready))
	apiserver, err := config.Complete(nil).New("skein-projection", server.NewEmptyDelegate())
	if err != nil {
		return nil, errors.Join(err, config.SecureServing.Listener.Close())
	}
	apiserver.Handler.NonGoRestfulMux.NotFoundHandler(o.controller.Router)
	apiserver.Handler.NonGoRestfulMux.Handle("/metrics", metricsHandler())
	return apiserver, nil
}

// metricsHandler serves the series of k8s.io/apiserver and skein's own. Both registries have the process's.
func metricsHandler() http.Handler {
	apimetrics.Register()
	own := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := ctrlmetrics.Registry.Gather()
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return !strings.HasPrefix(family.GetName(), "skein_") }), err
	})
	return promhttp.HandlerFor(prometheus.Gatherers{legacyregistry.DefaultGatherer, own}, promhttp.HandlerOpts{})
}
