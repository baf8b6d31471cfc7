package rowmap

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/api/projection/v1alpha1"
)

func TestRead(t *testing.T) {
	const noon = "2026-03-04T12:00:00Z"
	for as, cases := range map[v1alpha1.FieldType][][2]any{
		v1alpha1.TypeString:  {{"a", "a"}, {int64(7), "7"}, {1e21, "1000000000000000000000"}, {true, "true"}, {nil, nil}},
		v1alpha1.TypeInteger: {{"12.00", int64(12)}, {3.0, int64(3)}, {"9223372036854775807", int64(math.MaxInt64)}, {"1.5", errNotInteger}, {"9223372036854775808", errNotInteger}},
		v1alpha1.TypeNumber:  {{"0.10", 0.1}, {int64(2), 2.0}, {math.NaN(), errNotNumber}, {"Infinity", errNotNumber}},
		v1alpha1.TypeBoolean: {{int64(0), false}, {int64(2), true}, {"t", true}, {"\x01", true}, {"\x00", false}, {"maybe", errNotBoolean}},
		v1alpha1.TypeTimestamp: {
			{time.Date(2026, 3, 4, 13, 0, 0, 0, time.FixedZone("", 3600)), noon}, {"2026-03-04 12:00:00", noon}, {"2026-03-04 14:00:00+02", noon},
			{"2026-03-04T12:00:00.25Z", "2026-03-04T12:00:00.25Z"}, {"2026-03-04", "2026-03-04T00:00:00Z"}, {"yesterday", errNotTime}, {int64(1), errNotTime},
		},
		v1alpha1.TypeJSON: {{`{"a":[9007199254740993,0.5]}`, map[string]any{"a": []any{int64(9007199254740993), 0.5}}}, {"null", nil}, {"{", errNotJSON}},
	} {
		for _, c := range cases {
			got, err := Read(c[0], as)
			if want, fails := c[1].(error); fails {
				require.ErrorIs(t, err, want, "%v as %s", c[0], as)
				continue
			}
			require.NoError(t, err, "%v as %s", c[0], as)
			assert.Equal(t, c[1], got, "%v as %s", c[0], as)
		}
	}
}

func TestDriversValuesBecomeFewTypes(t *testing.T) {
	row := NewColumns([]string{"a", "b", "c", "d"}).Row([]any{[]byte("text"), float32(0.1), uint64(1), uint64(math.MaxUint64)})
	assert.Equal(t, []any{"text", 0.1, int64(1), "18446744073709551615"}, row.values)
}
