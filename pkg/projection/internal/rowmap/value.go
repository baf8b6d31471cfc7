package rowmap

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein/skein/api/projection/v1alpha1"
)

// The errors do not quote values, which may be secret.
var (
	errNotInteger = errors.New("is not a whole number of 64 bits")
	errNotNumber  = errors.New("is not a finite number")
	errNotBoolean = errors.New("is not true or false")
	errNotTime    = errors.New("is not a time")
	errNotJSON    = errors.New("is not JSON")
)

// Read returns a column's value as JSON of a type. NULL is nil.
func Read(value any, as v1alpha1.FieldType) (any, error) {
	if value == nil {
		return nil, nil
	}
	switch as {
	case v1alpha1.TypeInteger:
		return Integer(value)
	case v1alpha1.TypeNumber:
		return number(value)
	case v1alpha1.TypeBoolean:
		return boolean(value)
	case v1alpha1.TypeTimestamp:
		instant, err := Time(value)
		return Text(instant), err
	case v1alpha1.TypeJSON:
		var parsed any
		if utiljson.Unmarshal([]byte(Text(value)), &parsed) != nil {
			return nil, errNotJSON
		}
		return parsed, nil
	default:
		if _, ok := value.(string); ok {
			return value, nil
		}
		return Text(value), nil
	}
}

// Write returns what to bind for a JSON value of a type.
func Write(value any, as v1alpha1.FieldType) (any, error) {
	if value == nil {
		return nil, nil
	}
	switch value.(type) {
	case map[string]any, []any:
		if as == "" || as == v1alpha1.TypeString {
			as = v1alpha1.TypeJSON
		}
	}
	switch as {
	case v1alpha1.TypeJSON:
		return jsonText(value)
	case v1alpha1.TypeTimestamp:
		instant, err := Time(value)
		return Instant(instant), err
	default:
		return Read(value, as)
	}
}

func jsonText[T any](value T) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// Text renders a column's value. NULL is empty.
func Text(value any) string {
	switch typed := value.(type) {
	case nil:
		return ""
	case string:
		return typed
	case int64:
		return strconv.FormatInt(typed, 10)
	case float64:
		return strconv.FormatFloat(typed, 'f', -1, 64)
	case time.Time:
		return typed.UTC().Format(time.RFC3339Nano)
	case Instant:
		return Text(time.Time(typed))
	default:
		return fmt.Sprint(typed)
	}
}

// Integer reads a whole number, such as 12 or a decimal's 12.00.
func Integer(value any) (int64, error) {
	if whole, ok := value.(int64); ok {
		return whole, nil
	}
	digits, fraction, _ := strings.Cut(strings.TrimSpace(Text(value)), ".")
	whole, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || strings.Trim(fraction, "0") != "" {
		return 0, errNotInteger
	}
	return whole, nil
}

func number(value any) (float64, error) {
	parsed, err := strconv.ParseFloat(strings.TrimSpace(Text(value)), 64)
	if err != nil || math.IsNaN(parsed) || math.IsInf(parsed, 0) {
		return 0, errNotNumber
	}
	return parsed, nil
}

func boolean(value any) (bool, error) {
	switch text := Text(value); text {
	case "\x00", "\x01": // MySQL's BIT(1)
		return text == "\x01", nil
	default:
		if truth, err := strconv.ParseBool(text); err == nil {
			return truth, nil
		}
	}
	whole, err := Integer(value)
	if err != nil {
		return false, errNotBoolean
	}
	return whole != 0, nil
}

// Time reads a time, or the text that a database writes for one. With no zone it is in UTC.
func Time(value any) (time.Time, error) {
	if instant, ok := value.(time.Time); ok {
		return instant, nil
	}
	text, ok := value.(string)
	if !ok || len(text) < len(time.DateOnly) || text[4] != '-' {
		return time.Time{}, errNotTime
	}
	// Parsing accepts a fraction after the seconds, whatever the layout.
	for _, layout := range [...]string{
		time.RFC3339, time.DateTime, time.DateTime + "Z07", time.DateTime + "Z07:00", time.DateTime + " -0700 MST", "2006-01-02T15:04:05", time.DateOnly,
	} {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant, nil
		}
	}
	return time.Time{}, errNotTime
}
