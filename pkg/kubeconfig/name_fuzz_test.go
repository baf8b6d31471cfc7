package kubeconfig

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDerivedNamesAreValid(f *testing.F) {
	for _, name := range []string{"east", "arn:aws:eks:ap-southeast-2:123456789012:cluster/payments-production-blue", "東京", "-.-"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if given != "" {
			require.NoError(t, ValidateName(DeriveName(given)))
		}
	})
}
