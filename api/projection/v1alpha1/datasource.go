package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Driver names a kind of database.
type Driver string

// The drivers. Their DSNs are those of pgx for the first two, go-sql-driver/mysql and modernc.org/sqlite.
const (
	DriverPostgres  Driver = "postgres"
	DriverCockroach Driver = "cockroach"
	DriverMySQL     Driver = "mysql"
	DriverSQLite    Driver = "sqlite"
)

// DataSource is a database, and how to use it. Projections with one driver and one DSN share their connections.
type DataSource struct {
	// Driver is postgres, cockroach, mysql or sqlite.
	Driver Driver `json:"driver"`
	// SecretRef names the Secret that holds the DSN.
	SecretRef SecretReference `json:"secretRef"`
	// DSNKey is its key in the Secret, "dsn" by default.
	// +optional
	DSNKey string `json:"dsnKey,omitempty"`
	// MaxOpenConns is 10 by default. The server may cap it.
	// +optional
	MaxOpenConns *int32 `json:"maxOpenConns,omitempty"`
	// MaxIdleConns is MaxOpenConns by default.
	// +optional
	MaxIdleConns *int32 `json:"maxIdleConns,omitempty"`
	// ConnMaxLifetime is 30m by default.
	// +optional
	ConnMaxLifetime *metav1.Duration `json:"connMaxLifetime,omitempty"`
	// ConnMaxIdleTime has no limit by default.
	// +optional
	ConnMaxIdleTime *metav1.Duration `json:"connMaxIdleTime,omitempty"`
	// KeepAliveInterval is how often idle connections are pinged, 30s by default. 0s turns that off.
	// +optional
	KeepAliveInterval *metav1.Duration `json:"keepAliveInterval,omitempty"`
	// PreparedStatements is true by default. Turn it off behind a pooler in transaction mode.
	// +optional
	PreparedStatements *bool `json:"preparedStatements,omitempty"`
	// MaxConcurrentQueries is MaxOpenConns by default, and 0 for no limit. A request waits 1s for its turn, and then gets 429.
	// +optional
	MaxConcurrentQueries *int32 `json:"maxConcurrentQueries,omitempty"`

	// StatementTimeout is not supported.
	// +optional
	StatementTimeout *bool `json:"statementTimeout,omitempty"`
	// ReadSecretRef is not supported.
	// +optional
	ReadSecretRef *SecretReference `json:"readSecretRef,omitempty"`
	// ReadDSNKey is not supported.
	// +optional
	ReadDSNKey string `json:"readDsnKey,omitempty"`
	// SessionVariables are not supported.
	// +optional
	SessionVariables []SessionVariable `json:"sessionVariables,omitempty"`
	// Auth is not supported.
	// +optional
	Auth *Auth `json:"auth,omitempty"`
}

// SecretReference names a Secret.
type SecretReference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// SessionVariable is not supported.
type SessionVariable struct {
	Name string          `json:"name"`
	From ParameterSource `json:"from"`
	// +optional
	Value string `json:"value,omitempty"`
}

// Auth is not supported.
type Auth struct {
	Provider string `json:"provider"`
	// +optional
	Options map[string]string `json:"options,omitempty"`
}
