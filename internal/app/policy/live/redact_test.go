package live

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/util/redact"
)

func TestAMembersTextIsStoredWithoutCredentialsOrControlCharacters(t *testing.T) {
	const image = `cannot pull shop:1@sha256:ab: Head "https://example.com/v2/shop@sha256:ab": 404`
	const harmless = `secret "db" not found; exceeded quota: q, requested: cpu=1; taint key=value; User "oidc:al@example.com"`
	for text, want := range map[string]string{
		`Get "https://example.com/blob?X-Amz-Security-Token=a&sig=b": 403`: `Get "https://example.com/blob?[redacted]": 403`,
		`dial postgres://al:p@ss@db:5432/shop failed`:                      `dial postgres://[redacted]@db:5432/shop failed`,
		`parse amqp://al:a/b@broker`:                                       `parse amqp://[redacted]@broker`,
		`open al:hunter2@tcp(db:3306)/shop`:                                `open al:[redacted]@tcp(db:3306)/shop`,
		`mount -o user=al,password=hunter2,ro`:                             `mount -o user=al,password=[redacted],ro`,
		`host=db Password='a b' AccountKey=c==;x=y`:                        `host=db Password=[redacted] AccountKey=[redacted];x=y`,
		`{"token":"a"} with Authorization: Bearer b`:                       `{"token":[redacted]} with Authorization: Bearer [redacted]`,
		`{"token": "a b"} and "{\"password\":\"a b\"}"`:                    `{"token": [redacted]} and "{\"password\":[redacted]}"`,
		"a\tb\x1b[2J\u009b\u202e\n":                                        "a b [2J",
		image:                                                              image,
		harmless:                                                           harmless,
	} {
		c := &placement.Copy{}
		new(pass).setHealth(c, nil, Outcome{Description: kinds.Description{Cause: kinds.Cause{Reason: "Bad\n", Message: text}}})
		assert.Equal(t, "Bad", c.HealthReason)
		assert.Equal(t, want, c.HealthMessage)
		assert.Equal(t, want, redact.Message(want), "a stored message is filtered again after a restart")

		_, refusal := stateOf(errors.New(text), "patch", namespaceKind, "")
		assert.Equal(t, want, refusal)
	}
}

func TestAMessageIsRedactedBeforeItIsCut(t *testing.T) {
	c, text := &placement.Copy{}, "postgres://al:"+strings.Repeat("x", maxHealthMessage)+"@db"
	new(pass).setHealth(c, nil, Outcome{Description: kinds.Description{Cause: kinds.Cause{Reason: "Bad", Message: text}}})
	assert.Equal(t, "postgres://[redacted]@db", c.HealthMessage)
}
