package terraform

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
)

func TestEveryAttributeOfThePeerIsThere(t *testing.T) {
	definitions, err := crds.Of(policy.SchemeGroupVersion.Group)
	require.NoError(t, err)
	shapes := map[string]shape{}
	for _, crd := range definitions {
		shapes[crd.Spec.Names.Kind] = manifestShape(crd)
	}
	table, err := os.ReadFile("../policy/testdata/fields.tsv")
	require.NoError(t, err)
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	require.NotEmpty(t, rows)

	for _, row := range rows {
		cells := strings.Split(row, "\t")
		at := shapes[cells[0]]
		for name := range strings.SplitSeq(cells[2], ".") {
			n := slices.IndexFunc(at.members, func(member shape) bool { return member.attribute == name })
			require.GreaterOrEqual(t, n, 0, row)
			if at = at.members[n]; at.items != nil {
				at = *at.items
			}
		}
	}
}
