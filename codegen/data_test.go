package codegen

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNames(t *testing.T) {
	for name, want := range map[string][2]string{
		"Service":        {"Services", "service"},
		"Mesh":           {"Meshes", "mesh"},
		"Ingress":        {"Ingresses", "ingress"},
		"Endpoints":      {"Endpoints", "endpoints"},
		"Settings":       {"Settings", "settings"},
		"Gateway":        {"Gateways", "gateway"},
		"NetworkPolicy":  {"NetworkPolicies", "networkPolicy"},
		"HTTPRoute":      {"HTTPRoutes", "httpRoute"},
		"ApiDoc":         {"ApiDocs", "apiDoc"},
		"ServiceCIDR":    {"ServiceCIDRs", "serviceCIDR"},
		"ExternalDNS":    {"ExternalDNSes", "externalDNS"},
		"EC2":            {"EC2s", "ec2"},
		"WorkloadStatus": {"WorkloadStatuses", "workloadStatus"},
	} {
		assert.Equal(t, want, [2]string{plural(name), lowerCamel(name)})
	}
}
