package store

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	strictjson "sigs.k8s.io/json"
)

const (
	maxTokenLength = 16 << 10
	// maxConsumed keeps the sums of a forged token from overflowing.
	maxConsumed = math.MaxInt64 / 4
)

var errBadToken = errors.New("the continue token is not one that this resource gave out; list again without it")

// cursor is where a paged list has got to. Its zero value is the start.
type cursor struct {
	// Consumed counts the rows that were read, shown or not.
	Consumed int64 `json:"consumed"`
	// Version is the first page's, which every page reports.
	Version string `json:"version"`

	// At most one of these holds the last row's key, with its type. Text is bytes, since it need not be UTF-8.
	Text    *[]byte    `json:"text,omitempty"`
	Integer *int64     `json:"integer,omitempty"`
	Number  *float64   `json:"number,omitempty"`
	Time    *time.Time `json:"time,omitempty"`
}

func (c *cursor) setKey(key any) error {
	switch typed := key.(type) {
	case string:
		c.Text = new([]byte(typed))
	case int64:
		c.Integer = &typed
	case float64:
		c.Number = &typed
	case time.Time:
		c.Time = new(typed.UTC())
	default:
		return errors.New("is NULL, missing from the result, or of a type that has no order")
	}
	return nil
}

func (c cursor) keys() (keys []any) {
	if c.Text != nil {
		keys = append(keys, string(*c.Text))
	}
	if c.Integer != nil {
		keys = append(keys, *c.Integer)
	}
	if c.Number != nil {
		keys = append(keys, *c.Number)
	}
	if c.Time != nil {
		keys = append(keys, c.Time.UTC())
	}
	return keys
}

// key is nil at the start, and for a list that pages by offset.
func (c cursor) key() any {
	if keys := c.keys(); len(keys) > 0 {
		return keys[0]
	}
	return nil
}

func (c cursor) token() (string, error) {
	encoded, err := json.Marshal(c)
	token := base64.RawURLEncoding.EncodeToString(encoded)
	if len(token) > maxTokenLength {
		return "", fmt.Errorf("the key of a page's last row does not fit a token of %d KiB", maxTokenLength>>10)
	}
	return token, err
}

// parseToken needs no signature: a token's values are only bound, to the query that the caller may run anyway.
func parseToken(token string, keyset bool) (parsed cursor, err error) {
	if len(token) > maxTokenLength {
		return parsed, errBadToken
	}
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return parsed, errBadToken
	}
	unknown, err := strictjson.UnmarshalStrict(encoded, &parsed)
	keys := len(parsed.keys())
	if err != nil || len(unknown) > 0 || parsed.Consumed < 1 || parsed.Consumed > maxConsumed || keys > 1 || keyset != (keys == 1) {
		return cursor{}, errBadToken
	}
	return parsed, nil
}
