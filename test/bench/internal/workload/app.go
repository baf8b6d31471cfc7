// Package workload makes up applications, and writes them as kubectl and Kubernetes' controllers do.
package workload

import (
	"fmt"
	"hash/crc64"
	"math/rand/v2"
)

const (
	replicas = 3
	// ObjectsPerApp counts a Deployment, a Service and the Pods.
	ObjectsPerApp = 2 + replicas
)

// App is one application. Its namespace and number seed all that varies.
type App struct {
	namespace, name, team, version string
	image, imageDigest             string
	templateHash, configHash       string
	database, tenant, logLevel     string
	port                           int32
	cpuMillis, memoryMebibytes     int
	headless                       bool
	pods                           [replicas]placement
}

// placement is what differs between the Pods of an App.
type placement struct {
	suffix, tokenSuffix, node, hostIP, podIP, containerID string
}

// NewApp returns the same App for the same arguments.
func NewApp(namespace string, number int) App {
	seed := crc64.Checksum([]byte(namespace), crc64.MakeTable(crc64.ISO))
	d := dice{rand.New(rand.NewPCG(seed, uint64(number)))}
	a := App{
		namespace: namespace,
		name: fmt.Sprintf("%s-%s-%s%d", d.pick("cart", "search", "billing", "ledger", "profile", "media", "orders", "stock"),
			d.pick("api", "worker", "gateway", "indexer"), d.word(4), number),
		team:         "team-" + d.word(5),
		version:      fmt.Sprintf("%d.%d.%d", d.IntN(5), d.IntN(40), d.IntN(20)),
		imageDigest:  d.hex(64),
		templateHash: d.word(10),
		configHash:   d.hex(64),
		database:     fmt.Sprintf("postgres://db-%s.%s.svc:5432/%s", d.word(6), namespace, d.word(8)),
		tenant:       d.hex(16),
		logLevel:     d.pick("debug", "info", "warn"),
		port:         8000 + d.Int32N(1000),
		cpuMillis:    50 * (1 + d.IntN(10)), memoryMebibytes: 64 * (1 + d.IntN(8)),
		// The server's time to allocate a cluster IP grows with the number that are in use.
		headless: number%2 == 1,
	}
	a.image = fmt.Sprintf("registry.example.com/%s/%s", a.team, a.name)
	for n := range a.pods {
		third, fourth := d.IntN(256), 1+d.IntN(254)
		a.pods[n] = placement{
			suffix: fmt.Sprint(d.word(4), n), tokenSuffix: d.word(5), containerID: d.hex(64),
			node:   fmt.Sprintf("ip-10-0-%d-%d.eu-west-1.compute.internal", third, fourth),
			hostIP: fmt.Sprintf("10.0.%d.%d", third, fourth),
			podIP:  fmt.Sprintf("10.%d.%d.%d", 128+d.IntN(128), d.IntN(256), 1+d.IntN(254)),
		}
	}
	return a
}

func (a App) selector() map[string]string {
	return map[string]string{"app.kubernetes.io/name": a.name}
}

func (a App) labels() map[string]string {
	labels := a.selector()
	labels["app.kubernetes.io/version"] = a.version
	labels["team"] = a.team
	return labels
}

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) word(length int) string { return d.text("bcdfghjklmnpqrstvwxz", length) }

func (d dice) hex(length int) string { return d.text("0123456789abcdef", length) }

func (d dice) text(alphabet string, length int) string {
	text := make([]byte, length)
	for n := range text {
		text[n] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}
