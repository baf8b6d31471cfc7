package rows_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	inNamespace = "FROM orders WHERE (tenant = :namespace OR :namespace IS NULL)"
	counted     = `queries: {count: {sql: "SELECT COUNT(*) ` + inNamespace + `"}}`
)

func byKey(column string) string {
	return fmt.Sprintf(`queries: {list: {sql: "SELECT * %s AND (%s > :after OR :after IS NULL) ORDER BY %[2]s LIMIT :limit", keysetColumn: %[2]s}}`, inNamespace, column)
}

func (r reply) token() string {
	return "&continue=" + url.QueryEscape(r.text("metadata.continue"))
}

// pages follows a list to its end, and returns the names of each page with spaces between.
func (r *fixture) pages(path string) (pages []string) {
	for page := r.get(path); ; page = r.get(path + page.token()) {
		pages = append(pages, strings.Join(slices.Sorted(slices.Values(page.is(200).names())), " "))
		require.Less(r.t, len(pages), 20, pages)
		if page.text("metadata.continue") == "" {
			return pages
		}
	}
}

func TestPagingByKeyAndByOffset(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a", "b", "c", "d", "e", "globex/f")
		r.change("e", "tier = 'gold'")
		byOffset := `queries: {list: {sql: "SELECT * ` + inNamespace + ` ORDER BY id LIMIT :limit OFFSET ` + r.dialect(":offset", ":offset", "COALESCE(:offset, 0)") + `"}}`
		for _, paging := range []string{byKey("id"), byOffset} {
			r.serve(paging, counted)
			assert.Equal(t, []string{"a b", "c d", "e"}, r.pages(acme+"?limit=2"))
			assert.Equal(t, []string{"a b c", "d e globex/f"}, r.pages(everywhere+"?limit=3"))
			assert.Equal(t, "e", strings.Join(r.pages(acme+"?limit=2&labelSelector=tier"), ""))

			first := r.get(acme + "?limit=2").has("metadata: {remainingItemCount: 3}")
			second := r.get(acme + "?limit=2" + first.token()).has("metadata: {remainingItemCount: 1}")
			assert.Equal(t, first.version(), second.version())
			r.get(acme+"?"+first.token()).lists("c", "d", "e").lacks("metadata.continue", "metadata.remainingItemCount")
			r.get(acme).lists("a", "b", "c", "d", "e").lacks("metadata.remainingItemCount")
			for _, bad := range []string{"!", "e30", "bnVsbA", first.text("metadata.continue")[1:]} {
				r.get(acme + "?limit=2&continue=" + url.QueryEscape(bad)).is(400)
			}
		}
		r.serve().get(acme+"?limit=2").lists("a", "b", "c", "d", "e").lacks("metadata.continue")
	})
}

func TestAKeyKeepsItsPlaceAndItsType(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		r.insert("a", "b", "Unmappable", "c", "d")
		for i, name := range []string{"a", "b", "Unmappable", "c", "d"} {
			r.change(name, fmt.Sprintf("total = %d, created = '2026-01-0%d 12:00:00'", 1<<53+i, 1+i))
		}
		assert.Equal(t, []string{"a b", "c", "d"}, r.serve(byKey("created")).pages(acme+"?limit=2"))
		assert.Equal(t, []string{"a", "b", "", "c", "d"}, r.serve(byKey("total")).pages(acme+"?limit=1"))
		first := r.get(acme + "?limit=2")
		r.remove("a")
		r.get(acme+"?"+first.token()).lists("c", "d")

		assert.Equal(t, []string{"b", "c d"}, r.serve(byKey("total"), "queries: {list: {maxRows: 2}}").pages(acme+"?limit=500"), "a page is cut to maxRows")
	})
}

func TestRowsThatTieOnTheKeyStayTogether(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		all := []string{"a", "b", "globex/b", "initech/b", "umbrella/b", "c", "globex/c", "d"}
		r.insert(all...)
		r.serve(byKey("id"))
		for limit := range len(all) {
			assert.ElementsMatch(t, all, strings.Fields(strings.Join(r.pages(fmt.Sprint(everywhere, "?limit=", limit+1)), " ")), "limit %d", limit+1)
		}
	})
}

func TestAListWithNoLimitIsPagedInside(t *testing.T) {
	onEach(t, func(t *testing.T, r *fixture) {
		all := []string{"a", "b", "globex/b", "c", "d", "e", "globex/f"}
		r.insert(all...)
		r.sql("UPDATE orders SET note = '" + strings.Repeat("x", 1000) + "'")
		byOffset := `queries: {list: {sql: "SELECT * ` + inNamespace + ` ORDER BY id, tenant LIMIT :limit OFFSET ` + r.dialect(":offset", ":offset", "COALESCE(:offset, 0)") + `"}}`
		for _, paging := range []string{byKey("id"), byOffset} {
			for _, bound := range []string{"maxBytes: 4Ki", "maxRows: 2"} {
				r.serve(paging, counted, "queries: {list: {"+bound+"}}")
				r.get(everywhere).lists(all...).lacks("metadata.continue", "metadata.remainingItemCount")
				r.get(acme+"?"+r.get(acme+"?limit=1").token()).lists("b", "c", "d", "e")
			}
		}
		events := r.watch(from(r.get(acme).version()))
		r.remove("e")
		events.sees("DELETED e")
	})
}
