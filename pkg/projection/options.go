package projection

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/cert"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
)

// Informer tells the controller what has changed. Both client-go's and controller-runtime's informers are one.
// The controller reads the objects through its client, so an informer of metadata is enough. Whoever made it runs it.
type Informer interface {
	AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error)
	RemoveEventHandler(cache.ResourceEventHandlerRegistration) error
}

// Options configure a Controller. It needs a Router, and at least one of Projections, Static and StaticDir.
type Options struct {
	// Client reads projections, Secrets and CRDs, and writes statuses and APIServices. It is nil if there is no cluster.
	Client dynamic.Interface
	// Events records changes of state on the cluster's projections. It may be nil.
	Events typedcorev1.EventsGetter

	// Projections is for the cluster's CustomResourceProjections. Without it, only files are served.
	// It should be of metadata, since one object that cannot be decoded stops a typed informer.
	Projections Informer
	// Secrets, APIServices and CRDs make a change to one of those take effect at once, and not within ten minutes.
	Secrets           []Informer
	APIServices, CRDs Informer

	Compiler Compiler
	// Router serves what the controller compiles. It belongs to one controller.
	Router *Router
	// Pools may be shared between controllers. By default a controller has its own, of up to 10 connections each.
	Pools *Pools

	// Static projections are served as if they came from files. A file's name is reserved against the cluster's projections.
	Static []v1alpha1.CustomResourceProjection
	// StaticDir is searched for .yaml and .yml files, and followed as they change.
	StaticDir string

	// HasPeers says that other replicas serve the same projections, so that those which are not safe then are flagged.
	HasPeers   bool
	APIService APIServiceOptions
}

// APIServiceOptions say how the server is registered with the aggregation layer.
type APIServiceOptions struct {
	// Enabled keeps an APIService for each group version. Without it, none is read or written.
	Enabled bool
	// ServiceName is of the Service in front of the server, "kube-crisp-apiserver" by default.
	ServiceName string
	// ServiceNamespace is $POD_NAMESPACE by default, or else "kube-crisp".
	ServiceNamespace string
	// Port is the Service's, 443 by default.
	Port int32
	// CABundle signs the server's certificate, which must name <ServiceName>.<ServiceNamespace>.svc. Without it, that is not verified.
	CABundle []byte
	// SelfSigned says that CABundle begins with this replica's own certificate, which no other has. That is added to the other
	// replicas' in each APIService, and Ready fails until it has been.
	SelfSigned bool
	// GroupPriorityMinimum is 1000 by default, and VersionPriority 15.
	GroupPriorityMinimum, VersionPriority int32
	// AllowedGroupSuffixes are the domains whose groups may be served, whether or not Enabled is set. By default all are.
	AllowedGroupSuffixes []string
	// ManagedBy is the value of the label app.kubernetes.io/managed-by that makes an APIService this server's, "skein" by default.
	// Give each installation in a cluster its own, or "kube-crisp" to take over from that.
	ManagedBy string
}

// Pools holds one pool of connections for each driver and DSN, for as long as a projection uses it.
type Pools struct{ pools database.Pools }

// NewPools caps every pool's connections, whatever its projections ask for. 0 is no cap.
func NewPools(maxOpenConns int) *Pools { return &Pools{database.Pools{MaxOpen: maxOpenConns}} }

func (o Options) completed() (Options, error) {
	o.APIService = o.APIService.WithDefaults()
	if o.Pools == nil {
		o.Pools = NewPools(10)
	}
	if o.Compiler.SecretNamespaces == nil {
		o.Compiler.SecretNamespaces = []string{o.APIService.ServiceNamespace}
	}
	switch {
	case o.Router == nil:
		return o, errors.New("option Router is required")
	case o.Router.permission == nil:
		return o, errors.New("option Router has no authorizer; make it with NewRouter, and give that one")
	case o.Projections == nil && len(o.Static) == 0 && o.StaticDir == "":
		return o, errors.New("nothing would be served: set one of the options Projections, Static and StaticDir")
	case o.Client == nil && (o.Projections != nil || o.APIService.Enabled):
		return o, errors.New("options Projections and APIService.Enabled need Client")
	case o.Client == nil && o.Compiler.LookupDSN == nil:
		return o, errors.New("no DSN could be read: set the option Client or Compiler.LookupDSN")
	}
	return o, o.APIService.validate()
}

// WithDefaults returns the options as a Controller uses them.
func (o APIServiceOptions) WithDefaults() APIServiceOptions {
	o.ServiceName = cmp.Or(o.ServiceName, "kube-crisp-apiserver")
	o.ServiceNamespace = cmp.Or(o.ServiceNamespace, os.Getenv("POD_NAMESPACE"), "kube-crisp")
	o.Port = cmp.Or(o.Port, 443)
	o.GroupPriorityMinimum, o.VersionPriority = cmp.Or(o.GroupPriorityMinimum, 1000), cmp.Or(o.VersionPriority, 15)
	o.ManagedBy = cmp.Or(o.ManagedBy, "skein")
	return o
}

func (o APIServiceOptions) validate() (err error) {
	check := func(what string, value any, errs []string) {
		if len(errs) > 0 {
			err = errors.Join(err, fmt.Errorf("the APIService's %s, %v: %s", what, value, errs[0]))
		}
	}
	check("service name", o.ServiceName, validation.IsDNS1035Label(o.ServiceName))
	check("service namespace", o.ServiceNamespace, validation.IsDNS1123Label(o.ServiceNamespace))
	check("port", o.Port, validation.IsValidPortNum(int(o.Port)))
	check("group priority", o.GroupPriorityMinimum, validation.IsInRange(int(o.GroupPriorityMinimum), 1, 20000))
	check("version priority", o.VersionPriority, validation.IsInRange(int(o.VersionPriority), 1, 1000))
	check("manager", o.ManagedBy, validation.IsValidLabelValue(o.ManagedBy))
	if _, unreadable := cert.ParseCertsPEM(o.CABundle); o.SelfSigned && unreadable != nil {
		err = errors.Join(err, fmt.Errorf("option SelfSigned needs the certificate in CABundle: %w", unreadable))
	}
	for _, suffix := range o.AllowedGroupSuffixes {
		check("group suffix", suffix, validation.IsDNS1123Subdomain(strings.TrimPrefix(suffix, ".")))
	}
	return err
}

func (o APIServiceOptions) allows(group string) bool {
	return len(o.AllowedGroupSuffixes) == 0 ||
		slices.ContainsFunc(o.AllowedGroupSuffixes, func(suffix string) bool { return plan.InDomain(group, strings.TrimPrefix(suffix, ".")) })
}
