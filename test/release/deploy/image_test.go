package deploy_test

import (
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImageHasPublicRootsAndTimeZones(t *testing.T) {
	if !inImage() {
		t.Skip("needs -image, which make check-release passes")
	}
	const namespace = "zones"
	_, err := helm(t.Context(), "install", "zones", chart, "--namespace", namespace, "--create-namespace", "--skip-crds",
		"--set-json", `hub.env=[{"name": "TZ", "value": "Asia/Kathmandu"}]`)
	require.NoError(t, err)
	p := newPod(t, namespace, "skein-zones-hub").start()
	p.stop()
	assert.Contains(t, p.Stderr.String(), `+05:45"`, "the log has local times")

	var roots []string
	for block, rest := pem.Decode(readFile(t, filepath.Join(p.root, "etc/ssl/certs/ca-certificates.crt"))); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		roots = append(roots, root.Subject.CommonName)
	}
	assert.Subset(t, roots, []string{"ISRG Root X1", "Amazon Root CA 1", "GTS Root R1"})
}
