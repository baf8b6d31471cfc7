package cli_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestConvertRefusesAnEmptyExport(t *testing.T) {
	t.Parallel()
	p := startSkein(t, nil, "convert", "-f", os.DevNull)
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Stderr.String(), "has the export failed?")
}
