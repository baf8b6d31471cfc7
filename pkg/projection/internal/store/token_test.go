package store

import (
	"encoding/base64"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func encode(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }

func TestTokenKeepsTheKeyAndItsType(t *testing.T) {
	for _, key := range []any{"order-1", "", "10", "\xff'; --", int64(math.MaxInt64), int64(0), 0.1, time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)} {
		written := cursor{Consumed: 7, Version: "v"}
		require.NoError(t, written.setKey(key))
		token, err := written.token()
		require.NoError(t, err)
		read, err := parseToken(token, true)
		require.NoError(t, err)
		assert.Equal(t, key, read.key())
		assert.Equal(t, written, read)
	}
}

func TestKeyThatCannotBeAToken(t *testing.T) {
	require.Error(t, new(cursor).setKey(nil))
	require.Error(t, new(cursor).setKey(true))
	long := cursor{Consumed: 1}
	require.NoError(t, long.setKey(strings.Repeat("a", maxTokenLength)))
	_, err := long.token()
	assert.ErrorContains(t, err, "16 KiB")
}

func TestForgedTokensAreRefused(t *testing.T) {
	for token, keyset := range map[string]bool{
		"":                                              false,
		"not base64!":                                   false,
		encode(`null`):                                  false,
		encode(`{"consumed":-1}`):                       false,
		encode(`{"consumed":9e18}`):                     false,
		encode(`{"consumed":1,"extra":1}`):              false,
		encode(`{"consumed":1,"integer":1}`):            false,
		encode(`{"consumed":2}`):                        true,
		encode(`{"consumed":9223372036854775807}`):      false,
		encode(`{"consumed":1,"integer":1,"number":1}`): true,
		encode(`{"consumed":1,"version":"` + strings.Repeat("1", maxTokenLength) + `"}`): false,
	} {
		_, err := parseToken(token, keyset)
		assert.ErrorIs(t, err, errBadToken, "%.80s", token)
	}
}

// Whatever is accepted must be a place that a list could have reached.
func FuzzParseToken(f *testing.F) {
	for _, seed := range []string{`{"consumed":1}`, `{"consumed":2,"version":"3~a","text":"YQ=="}`, `{"consumed":1,"time":"2026-01-02T03:04:05+01:00"}`, `{"consumed":1,"number":1e308}`} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, keyset bool) {
		for _, token := range []string{text, encode(text)} {
			parsed, err := parseToken(token, keyset)
			if err != nil {
				require.ErrorIs(t, err, errBadToken)
				continue
			}
			require.Positive(t, parsed.Consumed+math.MaxInt32)
			require.Equal(t, keyset, parsed.key() != nil)
			if again, err := parsed.token(); err == nil {
				reparsed, err := parseToken(again, keyset)
				require.NoError(t, err)
				require.Equal(t, []any{parsed.Consumed, parsed.Version, parsed.key()}, []any{reparsed.Consumed, reparsed.Version, reparsed.key()})
			}
		}
	})
}
