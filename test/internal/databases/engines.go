package databases

import (
	"context"
	"fmt"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // Registers "mysql".
	_ "github.com/jackc/pgx/v5/stdlib" // Registers "pgx".
	_ "modernc.org/sqlite"             // Registers "sqlite".
)

// engine is how one kind of server is run.
type engine struct {
	conda, version string
	// relocate is for a package that does not run from a copy.
	relocate func(ctx context.Context, dir string) error
	// initialize is a script that makes the folder data, and the administrator with $PASSWORD.
	initialize string
	// command lacks the port. quick is added to it unless the server is to be durable.
	command, quick []string
	// stop does not wait for clients, nor save what nobody will read.
	stop syscall.Signal

	sqlDriver, administrator string
	dsn                      func(user, password, address, database string) string
	// scripts is added to a DSN so that one Exec may hold several statements.
	scripts string
	// create and setPassword are formats, given the name of a database and its user, and the password.
	create      []string
	setPassword string
}

var engines = map[string]engine{
	Postgres: {
		conda: "postgresql", version: "18", relocate: relocatePostgres,
		initialize: `echo "$PASSWORD" >password &&
TZ=UTC bin/initdb -D data -U postgres --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync`,
		command: []string{"bin/postgres", "-D", "data", "-h", "127.0.0.1", "-k", "", "--max_connections=300"},
		quick: []string{"--fsync=off", "--synchronous_commit=off", "--full_page_writes=off", "--wal_level=minimal", "--max_wal_senders=0",
			"--autovacuum=off", "--jit=off", "--scram_iterations=1"},
		stop:      syscall.SIGQUIT,
		sqlDriver: "pgx", administrator: "postgres",
		dsn: func(user, password, address, database string) string {
			return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", user, password, address, database)
		},
		create:      []string{`CREATE USER %[1]s PASSWORD '%[2]s'`, `CREATE DATABASE %[1]s OWNER %[1]s STRATEGY FILE_COPY`},
		setPassword: `ALTER USER %[1]s PASSWORD '%[2]s'`,
	},
	MySQL: {
		conda: "mysql-server", version: "9",
		initialize: `echo "CREATE USER admin IDENTIFIED BY '$PASSWORD'; GRANT ALL ON *.* TO admin WITH GRANT OPTION; DROP USER root@localhost;" >init.sql &&
bin/mysqld --no-defaults --basedir="$PWD" --datadir="$PWD/data" --initialize-insecure --init-file="$PWD/init.sql" \
	--innodb-flush-method=nosync --innodb-doublewrite=OFF --innodb-redo-log-capacity=8M --performance-schema=OFF --auto-generate-certs=OFF`,
		command: []string{"sh", "-c", `exec bin/mysqld --no-defaults --basedir="$PWD" --datadir="$PWD/data" "$@"`, "mysqld",
			"--bind-address=127.0.0.1", "--socket=", "--mysqlx=OFF", "--skip-name-resolve", "--auto-generate-certs=OFF", "--secure-file-priv=NULL",
			"--max-connections=300", "--max-connect-errors=1000000", "--default-time-zone=+00:00", "--log-bin-trust-function-creators"},
		quick: []string{"--skip-log-bin", "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF",
			"--innodb-redo-log-capacity=8M", "--performance-schema=OFF"},
		stop:      syscall.SIGKILL,
		sqlDriver: "mysql", administrator: "admin",
		dsn: func(user, password, address, database string) string {
			return fmt.Sprintf("%s:%s@tcp(%s)/%s", user, password, address, database)
		},
		scripts:     "?multiStatements=true",
		create:      []string{`CREATE USER %[1]s IDENTIFIED BY '%[2]s'`, `CREATE DATABASE %[1]s`, `GRANT ALL ON %[1]s.* TO %[1]s`},
		setPassword: `ALTER USER %[1]s IDENTIFIED BY '%[2]s'`,
	},
}
