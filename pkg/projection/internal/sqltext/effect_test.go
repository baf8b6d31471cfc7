package sqltext

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEffectAndFilters(t *testing.T) {
	for _, test := range []struct {
		sql     string
		effect  Effect
		filters []string
	}{
		{"DELETE FROM t WHERE a = :a AND NOT gone AND b = :b", Modifies, []string{"a", "b"}},
		{"update t SET a = :a, n = (SELECT 1 WHERE :c) WHERE b = :b RETURNING :d", Modifies, []string{"b"}},
		{"DELETE FROM t WHERE (a, b) = (:a, :b) AND (c = :c OR :c IS NULL)", Modifies, []string{"a", "b"}},
		{"DELETE FROM t WHERE id IN (SELECT id FROM u WHERE a = :a)", Modifies, []string{"a"}},
		{"DELETE FROM t WHERE a = :a OR b = :b", Modifies, nil},
		{"DELETE FROM t WHERE a <> :a AND b >= :b AND c NOT IN (:c) AND d LIKE :d", Modifies, nil},
		{"DELETE FROM t WHERE (a = :a", Modifies, []string{"a"}},
		{"INSERT INTO t VALUES (replace(:a, 'UPDATE', '')) ON CONFLICT DO NOTHING", Inserts, nil},
		{"INSERT INTO t VALUES (:a) ON CONFLICT (a) DO UPDATE SET b = 1", Upserts, nil},
		{"INSERT INTO t VALUES (:a) ON DUPLICATE KEY UPDATE b = 1", Upserts, nil},
		{"INSERT OR REPLACE INTO t VALUES (:a)", Upserts, nil},
		{"SELECT remove(:a)", Unknown, nil},
	} {
		statement, err := Scan(test.sql, PostgreSQL)
		require.NoError(t, err)
		assert.Equal(t, test.effect, statement.Effect, test.sql)
		assert.Equal(t, test.filters, statement.Filters, test.sql)
	}
}
