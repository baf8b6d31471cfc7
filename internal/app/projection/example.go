package projection

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/skein/skein/api/projection/v1alpha1"
)

var (
	//go:embed example/orders.sql
	exampleTables string
	//go:embed example/orders.yaml
	exampleProjection string
)

// prepareExample keeps the files that are there, so edits and rows outlive a restart.
func (o *Options) prepareExample(ctx context.Context) error {
	dir, err := filepath.Abs(o.example)
	if err != nil {
		return err
	}
	dsn := "file:" + (&url.URL{Path: filepath.Join(dir, "orders.db")}).EscapedPath()
	o.controller.StaticDir, o.kubeconfigToWrite = dir, cmp.Or(o.kubeconfigToWrite, filepath.Join(dir, "kubeconfig"))
	o.controller.Compiler.LookupDSN = func(v1alpha1.SecretReference, string) (string, error) { return dsn, nil }
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return errors.Join(writeMissing(filepath.Join(dir, "orders.yaml"), exampleProjection), createTables(ctx, dsn))
}

func writeMissing(path, content string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

func createTables(ctx context.Context, dsn string) (err error) {
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var tables int
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema").Scan(&tables); err != nil || tables > 0 {
		return err
	}
	_, err = db.ExecContext(ctx, exampleTables)
	return err
}
