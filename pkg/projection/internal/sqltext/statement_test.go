package sqltext

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScanReplacesParametersInCodeOnly(t *testing.T) {
	for _, c := range []struct {
		syntax                Syntax
		text, sql, parameters string
	}{
		{PostgreSQL, "a = :x OR b = :y OR c = :x", "a = $1 OR b = $2 OR c = $1", "x y"},
		{MySQL, "a = :x OR b = :y OR c = :x", "a = ? OR b = ? OR c = ?", "x y x"},
		{SQLite, "a = :x_1,:x_1", "a = ?,?", "x_1 x_1"},
		{PostgreSQL, ":x::text, a::text, b[1:2], c := 1", "$1::text, a::text, b[1:2], c := 1", "x"},
		{PostgreSQL, "LIMIT:x", "LIMIT $1", "x"},
		{PostgreSQL, `'it''s :no' "a"":no" :x`, `'it''s :no' "a"":no" $1`, "x"},
		{PostgreSQL, `'\' :x E'\' :no'`, `'\' $1 E'\' :no'`, "x"},
		{PostgreSQL, "$$ :no $$ $a$ $$ :no $a$ a$b$ :x", "$$ :no $$ $a$ $$ :no $a$ a$b$ $1", "x"},
		{PostgreSQL, "/* /* :no */ :no */ :x -- :no\r:y", "/* /* :no */ :no */ $1 -- :no\r$2", "x y"},
		{PostgreSQL, "tags ? :x # :y", "tags ? $1 # $2", "x y"},
		{MySQL, `'\' :no' "\" :no" :x`, `'\' :no' "\" :no" ?`, "x"},
		{MySQL, "`:no\\` :x # :no\n:y -- :no\n1--:z", "`:no\\` ? # :no\n? -- :no\n1--?", "x y z"},
		{MySQL, "/* /* :no */ :x", "/* /* :no */ ?", "x"},
		{SQLite, `[:no] '\' :x --:no`, `[:no] '\' ? --:no`, "x"},
		{SQLite, "SELECT ';', :x; -- done\n;", "SELECT ';', ?", "x"},
		{SQLite, "SELECT :x,\r\n  größe\r\n", "SELECT ?,\r\n  größe\r\n", "x"},
	} {
		scanned, err := Scan(c.text, c.syntax)
		require.NoError(t, err, c.text)
		assert.Equal(t, c.sql, scanned.SQL)
		assert.Equal(t, strings.Fields(c.parameters), scanned.Parameters, c.text)
	}
}

func TestScanRefuses(t *testing.T) {
	for _, c := range []struct {
		syntax          Syntax
		text, complaint string
	}{
		{PostgreSQL, "SELECT\n'open", "line 2: a quote or a comment is not closed"},
		{PostgreSQL, "SELECT /* /* */", "not closed"},
		{PostgreSQL, "SELECT $a$ $b$", "not closed"},
		{MySQL, `SELECT '\'`, "not closed"},
		{SQLite, "SELECT [a", "not closed"},
		{PostgreSQL, "SELECT $1", "the placeholder $1"},
		{MySQL, "SELECT ?", "the placeholder ?"},
		{SQLite, "SELECT 1; DROP TABLE a", "more than one statement"},
		{SQLite, " -- nothing\n;", "no statement"},
		{SQLite, "SELECT '\x00'", "NUL"},
		{SQLite, strings.Repeat("a", maxLength+1), "limit of 1 MiB"},
	} {
		_, err := Scan(c.text, c.syntax)
		assert.ErrorContains(t, err, c.complaint)
	}
}

func TestReturning(t *testing.T) {
	for text, want := range map[string]bool{
		"DELETE FROM a returning *":           true,
		"UPDATE a SET b = (1)RETURNING\nb":    true,
		"UPDATE a SET b = 'RETURNING'":        false,
		"UPDATE a SET b = :returning":         false,
		"UPDATE a SET b = a.returning":        false,
		"UPDATE a SET returning_at = 1":       false,
		"UPDATE a SET b = 1 -- RETURNING *\n": false,
	} {
		scanned, err := Scan(text, PostgreSQL)
		require.NoError(t, err)
		assert.Equal(t, want, scanned.Returning, text)
	}
}

func TestEmptyIfNull(t *testing.T) {
	for where, want := range map[string]bool{
		"t = :ns":                              true,
		"a = 1 AND t = :ns::text ORDER BY id":  true,
		"t = :ns AND (a = 1 OR b = 2) LIMIT 1": true,
		"t = :ns OR :ns IS NULL":               false,
		"(:ns IS NULL OR t = :ns) AND a = 1":   false,
		"t = COALESCE(:ns, t)":                 false,
		"t = :ns IS NOT FALSE":                 false,
		"t = :ns UNION SELECT * FROM b":        false,
		"a = 1 ORDER BY t = :ns":               false,
	} {
		scanned, err := Scan("SELECT * FROM a WHERE "+where, PostgreSQL)
		require.NoError(t, err)
		assert.Equal(t, want, scanned.EmptyIfNull("ns"), where)
	}
}

// The driver must find exactly the placeholders that were meant, and the same quotes and comments as before.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{"a = :x OR :x::text", `'\' :a' :b`, "$a$:x$a$:y", "/*/* :x */*/:y", "`:a`[:b]#:c\n--:d\n:e;", "a:x:y$:z", "E':x':e'a'", ":a$1", ":é"} {
		for syntax := range uint8(3) {
			f.Add(seed, syntax)
		}
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		syntax := Syntax(choice % 3)
		scanned, err := Scan(text, syntax)
		if err != nil {
			return
		}
		before, err := syntax.tokenize(text)
		require.NoError(t, err)
		after, err := syntax.tokenize(scanned.SQL)
		require.NoError(t, err)

		var written, bound []string
		for _, each := range before {
			if each.is(";") {
				break
			}
			if each.kind == parameter || each.kind == quoted {
				written = append(written, each.text)
			}
		}
		unnumbered := 0
		for _, each := range after {
			switch number := 0; {
			case each.kind == quoted:
				bound = append(bound, each.text)
			case each.kind == placeholder && syntax == PostgreSQL:
				_, err := fmt.Sscanf(each.text, "$%d", &number)
				require.NoError(t, err)
				bound = append(bound, ":"+scanned.Parameters[number-1])
			case each.kind == placeholder:
				bound, unnumbered = append(bound, ":"+scanned.Parameters[unnumbered]), unnumbered+1
			}
			require.NotEqual(t, parameter, each.kind, scanned.SQL)
		}
		require.Equal(t, written, bound, scanned.SQL)
	})
}
