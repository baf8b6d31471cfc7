package content

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ stored, base, wanted, want string }{
		"unknown field":      {`{a: 1, x: 1}`, `{a: 1}`, `{a: 2}`, `{a: 2, x: 1}`},
		"nested":             {`{m: {a: 1, x: 1}}`, `{m: {a: 1}}`, `{m: {b: 1}}`, `{m: {b: 1, x: 1}}`},
		"removed":            {`{m: {a: 1, x: 1}, z: 1}`, `{m: {a: 1}}`, `{}`, `{z: 1}`},
		"trimmed map":        {`{m: {x: 1}}`, `{}`, `{m: {a: 1}}`, `{m: {a: 1, x: 1}}`},
		"masked value":       {`{a: secret, b: secret}`, `{a: "", b: ""}`, `{a: "", b: new}`, `{a: secret, b: new}`},
		"trimmed to null":    {`{l: [1]}`, `{l: null}`, `{l: null}`, `{l: [1]}`},
		"protobuf spelling":  {`{a_b: 1, c_d: 1, e_f: 0, x_y: 1}`, `{aB: 1, cD: 1}`, `{aB: 2, eF: 2}`, `{aB: 2, eF: 2, x_y: 1}`},
		"items by key":       {`{l: [{type: A, x: 1}, {type: B, x: 2}]}`, `{l: [{type: A}, {type: B}]}`, `{l: [{type: C}, {type: B, s: 1}]}`, `{l: [{type: C}, {type: B, s: 1, x: 2}]}`},
		"items with no key":  {`{l: [{p: 1, s: a, x: 1}, {p: 2, s: b, x: 2}]}`, `{l: [{p: 1, s: a}, {p: 2, s: b}]}`, `{l: [{p: 2, s: c}, {p: 3}]}`, `{l: [{p: 2, s: c, x: 2}, {p: 3}]}`},
		"trimmed items":      {`{l: [{name: a}, {name: b}, {name: c}]}`, `{l: [{name: b}]}`, `{l: [{name: b, s: 1}]}`, `{l: [{name: a}, {name: b, s: 1}, {name: c}]}`},
		"trimmed item given": {`{l: [{name: a, x: 1}, {name: b}]}`, `{}`, `{l: [{name: a, s: 1}]}`, `{l: [{name: a, s: 1, x: 1}, {name: b}]}`},
		"trimmed scalars":    {`{l: [a, b, c]}`, `{l: [b]}`, `{l: [d, c]}`, `{l: [a, d, c]}`},
		"last seen entries":  {`{data: {a: 1, x: 1}, l: [a, x]}`, `{data: {a: 1}, l: [a]}`, `{}`, `{data: {x: 1}, l: [x]}`},
		"emptied list":       {`{l: [{name: a, x: 1}]}`, `{l: [{name: a}]}`, `{l: []}`, `{l: []}`},
	} {
		t.Run(name, func(t *testing.T) {
			parse := func(text string) (fields Fields) {
				require.NoError(t, yaml.Unmarshal([]byte(text), &fields))
				return fields
			}
			stored := parse(c.stored)
			assert.Equal(t, parse(c.want), Merge(stored, parse(c.base), parse(c.wanted)))
			assert.Equal(t, parse(c.stored), stored)
		})
	}
}
