package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
)

const (
	requestTimeout = 30 * time.Second
	probeTimeout   = 3 * time.Second
)

// connection is a client that the syncer created itself. Its transport puts a timeout on every request except watches, and keeps the token out
// of errors.
type connection struct {
	config    *rest.Config
	transport *transport.Transport
	client    dynamic.Interface
	mapper    meta.RESTMapper
}

// dial builds the client. It sends no request.
func dial(name string, config *rest.Config, timeout time.Duration) (*connection, error) {
	pool, err := transport.NewPool(context.Background(), config)
	if err != nil {
		return nil, err
	}
	c := &connection{config: config, transport: transport.New(name, pool, timeout, func() {})}
	wrapped, err := c.transport.Config(config)
	if err != nil {
		return nil, err
	}
	wrapped.QPS, wrapped.Burst, wrapped.RateLimiter = cmp.Or(config.QPS, wrapped.QPS), config.Burst, config.RateLimiter
	wrapped.WarningHandler, wrapped.WarningHandlerWithContext = config.WarningHandler, config.WarningHandlerWithContext
	httpClient, err := rest.HTTPClientFor(wrapped)
	if err != nil {
		return nil, err
	}
	if c.client, err = dynamic.NewForConfigAndClient(wrapped, httpClient); err != nil {
		return nil, err
	}
	c.mapper, err = cache.NewMapper(wrapped, httpClient)
	return c, err
}

func (c *connection) close() {
	c.transport.Drop(errStopped)
	utilnet.CloseIdleConnectionsFor(c.config.Transport)
}

// disconnect cancels the requests in flight and closes the network connections. The client stays usable, since callers may hold it.
func (c *connection) disconnect(ctx context.Context) {
	c.close()
	if pool, err := transport.NewPool(context.Background(), c.config); err != nil {
		logging.From(ctx).Warn("The client ends with the syncer", zap.Error(err))
	} else {
		c.transport.Use(pool)
	}
}

// connect gives both endpoints a client and a mapper.
func (s *Syncer) connect(config SyncerConfig) (err error) {
	if kind.IsNil(config.LocalClient) && config.LocalRestConfig == nil {
		return errors.New("LocalRestConfig and LocalClient are both nil")
	}
	if err := s.open(s.local, cmp.Or(s.clusterID, "local"), config.LocalClient, config.LocalRestConfig); err != nil {
		return inField("LocalRestConfig", err)
	}
	if kind.IsNil(config.BrokerClient) {
		if config.BrokerRestConfig, err = s.findBroker(config); err != nil {
			return err
		}
	}
	if err := s.open(s.broker, "broker", config.BrokerClient, config.BrokerRestConfig); err != nil {
		return inField("BrokerRestConfig", err)
	}
	s.local.Mapper, s.broker.Mapper = cmp.Or(s.local.Mapper, s.broker.Mapper), cmp.Or(s.broker.Mapper, s.local.Mapper)
	if !kind.IsNil(config.RestMapper) {
		s.local.Mapper, s.broker.Mapper = config.RestMapper, config.RestMapper
	}
	if s.local.Mapper == nil {
		return errors.New("RestMapper is nil, and there is no rest.Config through which to ask a server")
	}
	return nil
}

func (s *Syncer) open(e *endpoint.Endpoint, name string, client dynamic.Interface, config *rest.Config) error {
	if config != nil {
		c, err := dial(name, config, cmp.Or(config.Timeout, requestTimeout))
		if err != nil {
			return err
		}
		s.connections, e.Client, e.Mapper = append(s.connections, c), c.client, c.mapper
	}
	if e.OwnClient = kind.IsNil(client); !e.OwnClient {
		e.Client = client
	}
	return nil
}

// findBroker returns the configuration for the broker, once it has been probed.
func (s *Syncer) findBroker(config SyncerConfig) (*rest.Config, error) {
	log := s.log(context.Background())
	gvk, err := kindOf(config.ResourceConfigs[0].BrokerResourceType, s.scheme)
	if err != nil {
		return nil, err
	}
	try := func(candidate *rest.Config, invalid error) (refused bool, err error) {
		if invalid != nil {
			return false, invalid
		}
		transient, err := s.probe(candidate, config.RestMapper, gvk)
		if transient != nil {
			log.Error("Cannot use the broker yet", zap.Error(transient), zap.String("reason", reasonOf(transient)))
		}
		return isRefusal(transient), err
	}
	if config.BrokerRestConfig != nil {
		_, err := try(config.BrokerRestConfig, nil)
		return config.BrokerRestConfig, inField("BrokerRestConfig", err)
	}

	env, err := readEnvironment()
	if err != nil {
		return nil, err
	}
	if env.secret != "" {
		mounted, err := env.fromSecret()
		refused, err := try(mounted, err)
		if err = inField("$"+secretVariable, err); env.token == "" || err == nil && !refused {
			return mounted, err
		}
		log.Warn("The broker's Secret does not work, so the token in the environment is used", zap.Error(err))
	}
	plain, err := env.fromVariables()
	_, err = try(plain, err)
	return plain, err
}

// probe tries to get an object, which need not exist. fatal is an error that no retry can fix, and transient is any other.
func (s *Syncer) probe(config *rest.Config, given meta.RESTMapper, gvk schema.GroupVersionKind) (transient, fatal error) {
	c, err := dial("broker", config, probeTimeout)
	if err != nil {
		return nil, err
	}
	defer c.close()
	broker := endpoint.Endpoint{Client: c.client, Mapper: c.mapper}
	if !kind.IsNil(given) {
		broker.Mapper = given
	}
	objects, err := broker.Collection(gvk, s.brokerNamespace)
	if err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		_, err = objects.Get(ctx, "any")
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("the broker's certificate is not trusted; check its CA: %w", err)
	}
	return err, nil
}
