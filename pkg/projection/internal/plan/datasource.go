package plan

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
)

const notSupported = "skein does not support this field"

// refuseUnsupported rejects the kube-crisp fields that skein lacks. It allows their defaults, since kube-crisp's CRD fills those in.
func (c *compiler) refuseUnsupported(spec *field.Path) {
	source, resource := c.Spec.DataSource, c.Spec.Resource
	c.forbidIf(ptr.Deref(source.StatementTimeout, false), spec.Child("dataSource", "statementTimeout"), notSupported)
	c.forbidIf(source.ReadSecretRef != nil, spec.Child("dataSource", "readSecretRef"), notSupported)
	c.forbidIf(source.ReadDSNKey != "", spec.Child("dataSource", "readDsnKey"), notSupported)
	c.forbidIf(len(source.SessionVariables) > 0, spec.Child("dataSource", "sessionVariables"), notSupported)
	c.forbidIf(source.Auth != nil, spec.Child("dataSource", "auth"), notSupported)
	c.forbidIf(len(resource.Versions) > 0, spec.Child("resource", "versions"), notSupported)
	c.forbidIf(cmp.Or(resource.Conversion, "RoundTrip") != "RoundTrip", spec.Child("resource", "conversion"), notSupported)
	c.forbidIf(c.Spec.Queries.DeleteCollection != nil, spec.Child("queries", "deleteCollection"), notSupported+"; without it, queries.delete serves the verb")
	c.forbidIf(c.Spec.Mapping.ManagedFields != "", spec.Child("mapping", "managedFields"), notSupported)
	c.forbidIf(c.Spec.Watch != nil && c.Spec.Watch.FollowerPollInterval != nil, spec.Child("watch", "followerPollInterval"), notSupported)
}

func (c *compiler) dataSource(path *field.Path) {
	source := &c.Spec.DataSource
	oneOf(c, path.Child("driver"), source.Driver, v1alpha1.DriverPostgres, v1alpha1.DriverCockroach, v1alpha1.DriverMySQL, v1alpha1.DriverSQLite)
	c.dialect = database.DialectOf(source.Driver)

	source.DSNKey = cmp.Or(source.DSNKey, "dsn")
	c.text(path.Child("secretRef", "name"), source.SecretRef.Name, validation.IsDNS1123Subdomain)
	c.text(path.Child("secretRef", "namespace"), source.SecretRef.Namespace, validation.IsDNS1123Label)
	c.text(path.Child("dsnKey"), source.DSNKey, validation.IsConfigMapKey)

	c.Pool = database.Settings{
		MaxOpen:     c.count(path.Child("maxOpenConns"), source.MaxOpenConns, 1, 10),
		MaxLifetime: c.duration(path.Child("connMaxLifetime"), source.ConnMaxLifetime, 30*time.Minute),
		MaxIdleTime: c.duration(path.Child("connMaxIdleTime"), source.ConnMaxIdleTime, 0),
		KeepAlive:   c.duration(path.Child("keepAliveInterval"), source.KeepAliveInterval, 30*time.Second),
		Prepared:    ptr.Deref(source.PreparedStatements, true),
	}
	c.Pool.MaxIdle = c.count(path.Child("maxIdleConns"), source.MaxIdleConns, 0, c.Pool.MaxOpen)
	c.count(path.Child("maxConcurrentQueries"), source.MaxConcurrentQueries, 0, 0)
}
