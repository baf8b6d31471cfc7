package override

import (
	"strconv"
	"testing"
)

type embeddedCase struct{ format, text, patch, want string }

func (c embeddedCase) object() string { return `text: ` + strconv.Quote(c.text) }

func (c embeddedCase) rule() string {
	return `fieldOverrider: [{fieldPath: /text, ` + c.format + `: [{` + c.patch + `}]}]`
}

func TestEmbeddedDocuments(t *testing.T) {
	const addZ = `subPath: /z, operator: add, value: 1`
	for _, c := range []embeddedCase{
		{"json", "{\n  \"b\": \"<\",\n  \"a\": 12345678901234567890\n}\n", addZ, `{"b":"<","a":12345678901234567890,"z":1}`},
		{"json", `{"a/b": [1]}`, `subPath: /a~1b/-, operator: add, value: {c: [d]}`, `{"a/b":[1,{"c":["d"]}]}`},
		{"json", `{"a": null}`, `subPath: /a, operator: replace, value: b`, `{"a":"b"}`},
		{"json", `[1, 2]`, `subPath: /0, operator: remove`, `[2]`},

		{"yaml", "# head\nb: 1 # line\na: {d: 1, c: [1]}\n", addZ, "a:\n  c:\n  - 1\n  d: 1\nb: 1\nz: 1\n"},
		{"yaml", "a: [1]\n", `subPath: /a/-, operator: add, value: {c: null, b: [true]}`, "a:\n- 1\n- b:\n  - true\n  c: null\n"},
		{"yaml", "a: 1\nb: 2\n", `subPath: /a, operator: remove`, "b: 2\n"},
		{"yaml", "a: 1\n", `subPath: /a, operator: replace, value: ["no", "1", "1:30", plain]`, "a:\n- \"no\"\n- \"1\"\n- \"1:30\"\n- plain\n"},
		{"yaml", "on: 0755\nv: 1.10\nw: !env HOME\n", addZ, "on: 0755\nv: 1.10\nw: !env HOME\nz: 1\n"},
		{"yaml", "---\na: |\n  b\n  c\n---\n", addZ, "a: |\n  b\n  c\nz: 1\n"},
		{"yaml", "a: |2\n  \tb\n", `subPath: /z, operator: add, value: "\tc\n"`, "a: \"\\tb\\n\"\nz: \"\\tc\\n\"\n"},
		{"yaml", "a: &a {b: 1, c: 1}\nd: {<<: *a, c: 2}\n", `subPath: /d/b, operator: replace, value: 3`, "a:\n  b: 1\n  c: 1\nd:\n  b: 3\n  c: 2\n"},
	} {
		assertResult(t, c.object(), c.rule(), `text: `+strconv.Quote(c.want))
	}
}

// The texts stand for those of a Secret, which the exact errors show are not quoted.
func TestEmbeddedErrors(t *testing.T) {
	const removeA = `subPath: /a, operator: remove`
	for _, c := range []embeddedCase{
		{"json", `{"a": hunter2}`, removeA, "is not one valid JSON document"},
		{"json", `"hunter2"`, removeA, "remove /a: the document is neither an object nor a list"},
		{"json", `{"b": "hunter2"}`, removeA, "remove /a: does not exist"},
		{"json", `{"a": "hunter2"}`, `subPath: /a/b, operator: add, value: 1`, "add /a/b: has no object or list to be added to"},
		{"json", `{"a": "hunter2"}`, `subPath: //a, operator: remove`, "remove //a: may not lead through an empty key"},
		{"yaml", "b: hunter2", removeA, "remove /a: does not exist"},
		{"yaml", "hunter2", removeA, "remove /a: the document is neither an object nor a list"},
		{"yaml", "", removeA, "the document is neither an object nor a list"},
		{"yaml", "a: *hunter2", removeA, "an alias names no anchor: quote a value that starts with *"},
		{"yaml", "a: 1\nb: hunter2: c", removeA, "line 2: mapping values are not allowed in this context"},
		{"yaml", "hunter2: 1\nhunter2: 2", removeA, "has a key that is repeated or no scalar (line 2)"},
		{"yaml", "a: !hunter2 []", removeA, "has a tag on a list, which would be lost (line 1)"},
		{"yaml", "<<: hunter2", removeA, "merges something other than a mapping (line 1)"},
		{"yaml", "a: 1\n---\nb: hunter2", removeA, "has more than one document"},
		{"yaml", "&hunter2 [*hunter2, *hunter2]", removeA, "has an anchor that contains itself, or aliases nested more than 200 levels deep"},
	} {
		assertError(t, c.object(), c.rule(), "fieldOverrider[0]."+c.format+"[0]: /text: "+c.want)
	}
	rule := embeddedCase{format: "json", patch: removeA}.rule()
	assertError(t, `text: {a: hunter2}`, rule, "fieldOverrider[0].json[0]: /text: must be a string")
	assertError(t, ``, rule, "fieldOverrider[0].json[0]: /text: does not exist")
}
