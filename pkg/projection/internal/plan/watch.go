package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
)

// minPollInterval keeps a mistyped unit from flooding a database.
const minPollInterval = 10 * time.Millisecond

// Watch says how changes are found. An interval of zero means never.
type Watch struct {
	// Poll is watch.query if Incremental, and otherwise the list query.
	Poll        *Query
	Incremental bool
	// Deleted may be nil.
	Deleted *Query

	PollInterval, ResyncInterval, BookmarkInterval time.Duration
	HistorySize                                    int
	// Channel is empty if the database does not notify.
	Channel string
}

func (c *compiler) watch(path *field.Path) {
	spec := cmp.Or(c.Spec.Watch, &v1alpha1.Watch{})
	w := &Watch{
		Poll:             cmp.Or(c.query(path.Child("query"), spec.Query, reads), c.List),
		Incremental:      spec.Query != nil,
		Deleted:          c.query(path.Child("deletedQuery"), spec.DeletedQuery, reads),
		PollInterval:     c.duration(path.Child("pollInterval"), spec.PollInterval, 0),
		ResyncInterval:   c.duration(path.Child("fullResyncInterval"), spec.FullResyncInterval, time.Minute),
		BookmarkInterval: c.duration(path.Child("bookmarkInterval"), spec.BookmarkInterval, time.Minute),
		HistorySize:      c.count(path.Child("historySize"), spec.HistorySize, 0, 1000),
	}
	if w.PollInterval = cmp.Or(w.PollInterval, 5*time.Second); w.PollInterval > 0 && w.PollInterval < minPollInterval {
		c.addError(field.Invalid(path.Child("pollInterval"), w.PollInterval.String(), "must be at least "+minPollInterval.String()))
	}
	c.requireIf(spec.DeletedQuery != nil && !w.Incremental, path.Child("query"), "deletedQuery needs it")
	if w.Incremental {
		c.incremental(path, spec, w)
	}
	if spec.Notify != nil {
		w.Channel = spec.Notify.Channel
		c.text(path.Child("notify", "channel"), w.Channel, matching(identifier))
		c.forbidIf(!database.CanListen(c.dialect), path.Child("notify"), "only the driver postgres has notifications")
		c.forbidIf(spec.Disabled, path.Child("notify"), "has no effect while the watch is disabled")
	}
	if spec.Disabled || w.Poll == nil {
		return
	}
	for _, q := range slices.Compact([]*Query{c.List, w.Poll, w.Deleted}) {
		if q != nil && q.DependsOnCaller() {
			c.addError(field.Invalid(path.Child("disabled"), false, fmt.Sprintf("must be true, since %s depends on the caller and a poll has none", q.Field)))
		}
	}
	if name := needsNamespace(w.Poll); name != "" && c.Namespaced() {
		c.warn(v1alpha1.ConditionWatchComplete, "NamespaceRequired", fmt.Sprintf(
			"watch is not served: a poll has no namespace, and then %s returns nothing; let it return all rows when :%s is empty or NULL", w.Poll.Field, name))
		return
	}
	c.Watch = w
}

func (c *compiler) incremental(path *field.Path, spec *v1alpha1.Watch, w *Watch) {
	version := c.Spec.Mapping.ResourceVersion
	c.requireIf(version == "", field.NewPath("spec", "mapping", "resourceVersion"), "spec.watch.query needs it")
	c.requireIf(w.ResyncInterval == 0 && spec.DeletedQuery == nil, path.Child("deletedQuery"), "with a fullResyncInterval of 0s, nothing else would find a deletion")
	for _, q := range c.savingQueries() {
		if q.Binds(version) {
			c.addError(field.Invalid(q.Field, ":"+version, "with spec.watch.query, the database must set the version"))
		}
	}
}

// needsNamespace returns the parameter without which a query is sure to return nothing.
func needsNamespace(q *Query) string {
	names := q.from(v1alpha1.FromRequestNamespace)
	if q.Binds(Namespace) {
		names = append(names, Namespace)
	}
	if at := slices.IndexFunc(names, q.Last().EmptyIfNull); at >= 0 {
		return names[at]
	}
	return ""
}
