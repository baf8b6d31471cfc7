package core_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/pkg/translate"
	"github.com/skein/skein/test/internal/await"
)

const operationsPage = "docs/operations.md"

var (
	seriesName      = regexp.MustCompile(`\bskein_\w+`)
	histogramSuffix = regexp.MustCompile(`_(bucket|sum|count)$`)
	servedSample    = regexp.MustCompile(`(?m)^(skein_\w+)(\{.*\})? (\S+)$`)
	servedLabel     = regexp.MustCompile(`(\w+)="([^"]*)"`)
	documentedRow   = regexp.MustCompile("(?m)^\\| `(skein_\\w+)` \\|([^|]*)\\|")
	documentedLabel = regexp.MustCompile(`\w+`)
)

func TestMonitoringNamesExactlyTheSeriesThatAreServed(t *testing.T) {
	t.Parallel()
	m := newMonitored(t, "monitoring-names")
	m.watch()
	m.flush(m.east)
	m.getStuck()
	// A translation needs a watcher that is not sharded. Its series are at the same address, since metrics are the process's.
	whole := monitored{name: m.name + "-whole", address: m.address, rig: running(t, func(s *setup) { s.watcher.Name = m.name + "-whole" })}
	idle := translate.New("idle", whole.watcher, translate.Options{})
	keys := translate.Watch[configMap](idle, translate.InputOptions{}).Keys()
	whole.must(idle.Each(whole.ctx, keys, func(context.Context, translate.Key, *translate.Run) error { return nil }))

	documented := map[string][]string{}
	for _, row := range documentedRow.FindAllStringSubmatch(projectFile(t, operationsPage), -1) {
		documented[row[1]] = slices.Sorted(slices.Values(append(documentedLabel.FindAllString(row[2], -1), "watcher")))
	}
	var names []string
	await.That(t, func(c *assert.CollectT) {
		served := map[string][]string{}
		for _, s := range append(m.scrape(c), whole.scrape(c)...) {
			family := histogramSuffix.ReplaceAllString(s.name, "")
			delete(s.labels, "le")
			served[family] = slices.Sorted(maps.Keys(s.labels))
			names = append(names, s.name)
		}
		assert.Equal(c, documented, served, "the series and labels in the table of %s", operationsPage)
	})

	// A query must name a histogram's parts. The page may name the whole.
	for file, known := range map[string][]string{
		"deploy/monitoring/dashboard.json": names,
		"deploy/monitoring/alerts.yaml":    names,
		operationsPage:                     slices.AppendSeq(slices.Clone(names), maps.Keys(documented)),
	} {
		named := seriesName.FindAllString(projectFile(t, file), -1)
		require.NotEmpty(t, named, file)
		assert.Empty(t, slices.DeleteFunc(named, func(name string) bool { return slices.Contains(known, name) }), "%s names series that are not served", file)
	}
}

func TestMonitoringSeriesFollowTheFormulaHoweverManyObjects(t *testing.T) {
	t.Parallel()
	const perCluster, perReplica = "2 + 6 × L + K", "9 + 12 × L"
	require.Contains(t, projectFile(t, operationsPage), "| cluster | "+perCluster+" |\n| replica | "+perReplica+" |")

	m := newMonitored(t, "monitoring-formula")
	awaitSeries := func(loops, kinds, objects int) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) {
			counts, cached := map[string]int{}, 0.0
			for _, s := range m.scrape(c) {
				counts[s.labels["cluster"]]++
				if s.name == "skein_cache_objects" && s.labels["cluster"] == "east" {
					cached += s.value
				}
			}
			each := 2 + 6*loops + kinds
			assert.Equal(c, map[string]int{"east": each, "west": each, "": 9 + 12*loops}, counts)
			assert.GreaterOrEqual(c, cached, float64(objects), "the scrape must have seen the objects")
		})
	}

	m.watch()
	m.flush(m.east)
	m.flush(m.west) // A kind's series appears with its first object.
	awaitSeries(1, 1, 1)

	const objects = 50
	for n := range objects {
		m.put(m.east, fmt.Sprint("many-", n), "1")
	}
	m.flush(m.east)
	awaitSeries(1, 1, objects)

	m.must(reconcile.NewLoop[configMap]("second", m.watcher, reconcile.Options{}).Add(m.ctx, m.hooks()))
	awaitSeries(2, 1, objects)

	for _, cluster := range []string{"east", "west"} {
		m.must(m.client(cluster).Create(m.ctx, &corev1.ServiceAccount{ObjectMeta: m.meta("second-kind")}))
		m.must(m.client(cluster).List(m.ctx, &corev1.ServiceAccountList{}))
	}
	awaitSeries(2, 2, objects)
}

// monitored is a running rig with sharding on, whose hub serves metrics.
type monitored struct {
	*rig
	name, address string
}

// newMonitored needs a name that no other test gives its watcher, since metrics are the process's.
func newMonitored(t *testing.T, name string) monitored {
	t.Helper()
	address := freeAddress(t)
	return monitored{name: name, address: address, rig: running(t, func(s *setup) {
		s.hub.Metrics.BindAddress = address
		s.watcher.Name = name
		s.watcher.Sharding = &multicluster.Sharding{}
	})}
}

type scraped struct {
	name   string
	labels map[string]string
	value  float64
}

// scrape returns skein's series from the hub's endpoint, but for those of other watchers.
func (m monitored) scrape(c *assert.CollectT) []scraped {
	req, err := http.NewRequestWithContext(m.ctx, http.MethodGet, "http://"+m.address+"/metrics", http.NoBody)
	require.NoError(c, err)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	require.NoError(c, err)
	body, err := io.ReadAll(resp.Body)
	require.NoError(c, resp.Body.Close())
	require.NoError(c, err)
	require.Equal(c, http.StatusOK, resp.StatusCode, string(body))

	var found []scraped
	for _, line := range servedSample.FindAllStringSubmatch(string(body), -1) {
		s := scraped{name: line[1], labels: map[string]string{}}
		for _, pair := range servedLabel.FindAllStringSubmatch(line[2], -1) {
			s.labels[pair[1]] = pair[2]
		}
		s.value, err = strconv.ParseFloat(line[3], 64)
		require.NoError(c, err)
		if watcher, ok := s.labels["watcher"]; !ok || watcher == m.name {
			found = append(found, s)
		}
	}
	return found
}

func projectFile(t *testing.T, path string) string {
	t.Helper()
	data, err := fs.ReadFile(os.DirFS("../../.."), path)
	require.NoError(t, err)
	return string(data)
}
