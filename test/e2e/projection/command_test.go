package projection_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
	"github.com/skein/skein/test/internal/process"
)

// skein starts skein projection where no cluster is to be found.
func skein(t *testing.T, env []string, args ...string) *process.Process {
	env = slices.Concat(hub.Env(), env, []string{"KUBECONFIG=" + os.DevNull, "KUBERNETES_SERVICE_HOST="})
	return process.Start(t, env, os.Args[0], append([]string{"projection"}, args...)...)
}

// serveAlone returns when the server has written its kubeconfig.
func serveAlone(t *testing.T, kubeconfig string, env []string, flags ...string) (server *process.Process, config *rest.Config) {
	address, err := process.FreeAddress(t.Context())
	require.NoError(t, err)
	server = skein(t, env, append([]string{"serve", "--secure-port", process.PortOf(address)}, flags...)...)
	await.That(t, func(c *assert.CollectT) {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
		require.NoError(c, err)
	})
	require.Equal(t, "https://"+address, config.Host)
	return server, config
}

func TestExampleNeedsNoClusterAndNoDatabase(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "example")
	k := kubectl{t, filepath.Join(dir, "kubeconfig"), "acme", strings.NewReplacer().Replace}
	server, _ := serveAlone(t, k.kubeconfig, nil, "--example", dir)

	k.says(`NAME.*\norder-`, "get orders")
	k.says("KIND: +Order", "explain orders.spec")
	k.await("Server Version: v1", "version") // This kubectl warns that it is older than the server.
	second := skein(t, nil, "serve", "--example", dir)
	assert.NotZero(t, second.Wait())
	assert.Contains(t, second.Stderr.String(), "still running")
	watched := k.watch("get orders --watch --output-watch-events")
	watched.Await(t, "ADDED +order-")
	k.says("deleted", "delete orders --all")
	watched.Await(t, "DELETED +order-")

	server.Stop(syscall.SIGTERM)
	assert.Zero(t, skein(t, nil, "validate", "-f", filepath.Join(dir, "orders.yaml")).Wait())
}

func TestLocalServerIsReadyWhenAllProjectionsAre(t *testing.T) {
	r := newParallelFixture(t)
	dir, kubeconfig := t.TempDir(), filepath.Join(t.TempDir(), "kubeconfig")
	write := func(plural, secret string) {
		writeFile(t, dir, plural+".yaml", r.expand(manifest(t, plural, as(plural), "dataSource: {secretRef: {name: "+secret+"}}")))
	}
	write("orders", "shop.orders-db")
	write("invoices", "unset")
	server, anyone := serveAlone(t, kubeconfig, []string{"SHOP_ORDERS_DB_DSN=" + r.db.DSN},
		"--local-dsn-from-env", "--projection-dir", dir, "--require-all-projections", "--write-kubeconfig", kubeconfig)

	r.awaitAnswer(anyone, ordersPath, "200 .*ada")
	server.Stderr.Await(t, "UNSET_DSN")
	assert.Regexp(t, "^500", get(t, anyone, "/readyz"))
	assert.Regexp(t, "^200", get(t, anyone, "/livez"))
	write("invoices", "shop.orders-db")
	r.awaitAnswer(anyone, "/readyz", "200")

	events := r.watch(r.orders(anyone))
	server.Stop(syscall.SIGTERM)
	assert.Empty(t, await.Value(t, events), "the watch must end without an error")
	assert.NotContains(t, server.Stderr.String(), r.db.Password)
}

func TestServeRefusesBadFlagsBeforeItListens(t *testing.T) {
	t.Parallel()
	// A server that tried to listen would find the port taken, and say that instead.
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { assert.NoError(t, taken.Close()) }()
	dir := t.TempDir()

	for flags, complaint := range map[string]string{
		"--local-dsn-from-env --projection-dir $dir --bind-address 0.0.0.0": "--insecure-allow-anonymous",
		"--example $dir/example --bind-address 0.0.0.0":                     "--insecure-allow-anonymous",
		"--local-dsn-from-env":                                                                         "--projection-dir",
		"--local-dsn-from-env --projection-dir $dir/absent":                                            "absent",
		"--local-dsn-from-env --projection-dir $dir --max-open-conns-per-datasource -1":                "--max-open-conns-per-datasource",
		"--kubeconfig $dir/absent --watch-projections=false":                                           "--projection-dir",
		"--local-dsn-from-env --projection-dir $dir --bind-address 0.0.0.0 --insecure-allow-anonymous": "address already in use",
	} {
		args := strings.Fields("serve --secure-port " + process.PortOf(taken.Addr().String()) + " " + strings.ReplaceAll(flags, "$dir", dir))
		refused := skein(t, nil, args...)
		assert.NotZero(t, refused.Wait(), flags)
		assert.Contains(t, refused.Stderr.String(), complaint, flags)
	}
}

func TestValidateWorksOffline(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(plural string, patches ...string) string {
		named := "resource: {group: shop.example.com}, dataSource: {secretRef: {name: shop}}"
		return writeFile(t, dir, plural+".yaml", manifest(t, plural, append([]string{named, as(plural)}, patches...)...))
	}
	valid := skein(t, nil, "validate", "-f", write("orders", "queries: {update: {sql: 'UPDATE orders SET phase = :phase WHERE id = :name'}}"))
	assert.Zero(t, valid.Wait())
	assert.Contains(t, valid.Stdout.String()+valid.Stderr.String(), ":resourceVersion", "an unguarded update earns a warning")

	write("invoices", "mapping: {namespace: null}")
	write("slips", "resource: {kind: Order}")
	writeFile(t, dir, "typo.yaml", strings.Replace(manifest(t, "typo"), "kind: CustomResourceProjection", "kind: CustomResourceProjecton", 1))
	write("receipts", "watch: {pollIntervall: 1s}")
	invalid := skein(t, nil, "validate", "-f", dir)
	assert.Equal(t, 1, invalid.Wait())
	for _, complaint := range []string{`invoices.*spec\.mapping\.namespace`, `receipts.*pollIntervall`, `slips.*kind is taken`, `typo.*kind: CustomResourceProjection`} {
		assert.Regexp(t, "(?s)"+complaint, invalid.Stdout.String()+invalid.Stderr.String())
	}
}
