package manual_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/skein/skein/internal/app/cli"
	"github.com/skein/skein/internal/app/cli/crds"
)

var update = flag.Bool("update", false, "write the references")

func TestReferencesAreCurrent(t *testing.T) {
	const generated = "<!-- Written by make generate. -->\n"
	for page, text := range map[string]string{"docs/reference/command.md": commandReference(), "docs/reference/crds.md": crdReference(t)} {
		if *update {
			require.NoError(t, os.WriteFile(filepath.Join(root, page), []byte(generated+text), 0o600))
		}
		assert.Equal(t, generated+text, read(t, page), "run make generate")
	}
}

func commandReference() string {
	var page strings.Builder
	page.WriteString("# Every command and flag\n\n[The command](../command.md) says how they are used.\n")
	var describe func(*cobra.Command)
	describe = func(command *cobra.Command) {
		if !command.HasParent() {
			fmt.Fprintf(&page, "\n## For all commands\n\n```text\n%s```\n", command.PersistentFlags().FlagUsages())
		} else if !command.HasSubCommands() {
			fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```text\n", command.CommandPath(), command.Short)
			for _, part := range []string{command.UseLine(), command.Long, command.Example, command.LocalFlags().FlagUsages()} {
				if part != "" {
					page.WriteString(strings.TrimRight(part, "\n") + "\n\n")
				}
			}
			page.WriteString("```\n")
		}
		for _, each := range command.Commands() {
			describe(each)
		}
	}
	describe(cli.NewRoot())
	return strings.ReplaceAll(page.String(), "\n\n```\n", "\n```\n")
}

// fieldTable describes each set of fields once, and refers to it from then on.
type fieldTable struct {
	page  strings.Builder
	t     *testing.T
	kind  string
	first map[string]string
}

func crdReference(t *testing.T) string {
	all, err := crds.All()
	require.NoError(t, err)
	// A namespaced kind comes before its cluster-scoped counterpart.
	slices.SortStableFunc(all, func(a, b *apiextensionsv1.CustomResourceDefinition) int {
		return cmp.Or(cmp.Compare(a.Spec.Group, b.Spec.Group), cmp.Compare(b.Spec.Scope, a.Spec.Scope))
	})
	table := &fieldTable{t: t, first: map[string]string{}}
	table.page.WriteString("# Every field of the CRDs\n\nA field in bold is required. `kubectl explain` shows the same.\n")
	for _, crd := range all {
		version := crd.Spec.Versions[0]
		schema := *version.Schema.OpenAPIV3Schema
		table.kind = crd.Spec.Names.Kind
		fmt.Fprintf(&table.page, "\n## %s\n\n`%s/%s`, %s. %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", table.kind, crd.Spec.Group, version.Name, crd.Spec.Scope, oneLine(schema.Description))
		for _, part := range []string{"spec", "status"} {
			table.add(part, schema.Properties[part], slices.Contains(schema.Required, part))
		}
	}
	return table.page.String()
}

func (f *fieldTable) add(path string, field apiextensionsv1.JSONSchemaProps, required bool) {
	name, meaning := "`"+path+"`", oneLine(field.Description)
	if required {
		name = "**" + name + "**"
	}
	if field.Default != nil {
		meaning += " Default: `" + string(field.Default.Raw) + "`."
	}
	kind := typeOf(field)
	if field.Items != nil {
		field, path = *field.Items.Schema, path+"[]"
	}
	members, err := json.Marshal(field.Properties)
	require.NoError(f.t, err)
	if first := f.first[string(members)]; first != "" && len(field.Properties) > 0 {
		meaning, field.Properties = meaning+" Its fields are those of "+strings.TrimPrefix(first, f.kind+"'s ")+".", nil
	} else {
		f.first[string(members)] = f.kind + "'s `" + path + "`"
	}
	fmt.Fprintf(&f.page, "| %s | %s | %s |\n", name, kind, strings.TrimSpace(meaning))
	for _, member := range slices.Sorted(maps.Keys(field.Properties)) {
		f.add(path+"."+member, field.Properties[member], slices.Contains(field.Required, member))
	}
}

func typeOf(field apiextensionsv1.JSONSchemaProps) string {
	var values []string
	for _, value := range field.Enum {
		values = append(values, "`"+cmp.Or(strings.Trim(string(value.Raw), `"`), `""`)+"`")
	}
	switch {
	case len(values) > 0:
		return strings.Join(values, ", ")
	case field.Items != nil:
		return "list of " + typeOf(*field.Items.Schema)
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(*field.AdditionalProperties.Schema)
	case field.XIntOrString:
		return "quantity"
	default:
		return cmp.Or(field.Format, field.Type, "any JSON")
	}
}

func oneLine(text string) string {
	return strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(strings.Join(strings.Fields(text), " "))
}
