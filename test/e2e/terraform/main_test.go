// Package terraform_test has OpenTofu drive the built provider.
package terraform_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/internal/testenv/suite"
	"github.com/skein/skein/test/internal/process"
	"github.com/skein/skein/test/internal/tofu"
)

// program is OpenTofu, and built the folder of the provider.
var program, built string

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	run := func() error { return runTests(context.Background(), m) }
	if filepath.Base(os.Args[0]) == tofu.Provider {
		run = serveHollow
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func runTests(ctx context.Context, m *testing.M) (err error) {
	suite.ExitIfShort()
	if program, err = tofu.Program(ctx); err != nil {
		return err
	}
	if built, err = os.MkdirTemp("", "skein-provider-"); err != nil {
		return err
	}
	if err = process.Build(ctx, "../../..", "./cmd/"+tofu.Provider, filepath.Join(built, tofu.Provider)); err == nil && m.Run() != 0 {
		err = errors.New("tests have failed")
	}
	return errors.Join(err, os.RemoveAll(built))
}

// module is a folder with one file of configuration.
type module struct {
	testing.TB
	dir string
	env []string
}

func newModule(t testing.TB, providerDir, body string) module {
	m := module{TB: t, dir: t.TempDir()}
	own := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(providerDir, tofu.Provider), filepath.Join(own, tofu.Provider)))
	var err error
	m.env, err = tofu.Env(own)
	require.NoError(t, err)
	const header = "terraform {\n  required_providers {\n    skein = { source = \"skein/skein\" }\n  }\n}\n"
	require.NoError(t, os.WriteFile(filepath.Join(m.dir, "main.tf"), []byte(header+body), 0o600))
	return m
}

func (m module) run(args ...string) (stdout string, code int) {
	p := process.Start(m, m.env, program, append([]string{"-chdir=" + m.dir}, args...)...)
	code = p.Wait()
	return p.Stdout.String(), code
}

// outcome is what a run has said.
type outcome struct {
	// errors and warnings are by the name of the data source.
	errors, warnings map[string]string
	outputs          map[string]json.RawMessage
}

func (m module) outcomeOf(args ...string) outcome {
	stdout, code := m.run(append(args, "-json")...)
	o := outcome{map[string]string{}, map[string]string{}, map[string]json.RawMessage{}}
	for line := range strings.Lines(stdout) {
		var message struct {
			Diagnostic *struct {
				Severity, Summary, Detail string
				Snippet                   struct{ Context string }
			}
			Outputs map[string]struct{ Value json.RawMessage }
		}
		require.NoError(m, json.Unmarshal([]byte(line), &message), line)
		for name, output := range message.Outputs {
			o.outputs[name] = output.Value
		}
		if d := message.Diagnostic; d != nil && !strings.Contains(d.Summary, "development overrides") {
			name := strings.Trim(d.Snippet.Context[strings.LastIndex(d.Snippet.Context, " ")+1:], `"`)
			map[string]map[string]string{"error": o.errors, "warning": o.warnings}[d.Severity][name] += d.Summary + ": " + d.Detail + "\n"
		}
	}
	require.Equal(m, len(o.errors) > 0, code != 0, stdout)
	return o
}

func output[T any](t *testing.T, o outcome, name string) (value T) {
	require.Empty(t, o.errors)
	require.NoError(t, json.Unmarshal(o.outputs[name], &value), name)
	return value
}

func typeOf(kind string) string {
	if kind == "resource_registry" {
		return "skein_search_karmada_io_resource_registry_v1alpha1_manifest"
	}
	return "skein_policy_karmada_io_" + kind + "_v1alpha1_manifest"
}

// manifest is a data source, and an output of the same name with its YAML. Without metadata, it gets some that is valid.
func manifest(kind, name, metadata, spec string) string {
	if metadata == "" {
		if metadata = `name = "a"`; !strings.HasPrefix(kind, "cluster_") && kind != "resource_registry" {
			metadata += `, namespace = "default"`
		}
	}
	return fmt.Sprintf("data %q %q {\n  metadata = {%s}\n  spec = {%s}\n}\noutput %[2]q { value = data.%[1]s.%[2]s.yaml }\n", typeOf(kind), name, metadata, spec)
}

const deployments = `resource_selectors = [{api_version = "apps/v1", kind = "Deployment"}]`

func overriding(overriders string) string {
	return `override_rules = [{overriders = {` + overriders + `}}]`
}
