package codegen_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The fixture is in skein's own module, and a suite stores its objects on a server. To a user, core.proto is another module's.
func TestAnotherModuleCanImportCoreProto(t *testing.T) {
	fixture := module{t: t, dir: "../test/internal/fixture/access"}
	m := newModule(t, map[string]string{"v1/access.pb.go": fixture.read("v1/access.pb.go"), "v1/types.go": fixture.read("v1/types.go")})
	files := []string{"crds/access.example.com_grants.yaml", "v1/zz_generated.deepcopy.go", "v1/zz_generated.proto.go", "v1/zz_generated.register.go"}
	assert.Equal(t, files, m.generate("packages: [{package: ./v1, crds: crds}]").Written)
	afterMarker := func(content string) string {
		_, after, found := strings.Cut(content, "DO NOT EDIT")
		require.True(t, found)
		return after
	}
	for _, file := range files {
		assert.Equal(t, afterMarker(fixture.read(file)), afterMarker(m.read(file)), file)
	}
}

func TestAPackageOfMessagesNeedsNoKinds(t *testing.T) {
	fixture := module{t: t, dir: "../test/internal/fixture"}
	m := newModule(t, map[string]string{"routepb/route.pb.go": fixture.read("routepb/route.pb.go")})
	const config = "packages: [{package: ./routepb}, {package: ./routepb}]"
	assert.Equal(t, []string{"routepb/zz_generated.proto.go"}, m.generate(config).Written)
	assert.Equal(t, fixture.read("routepb/zz_generated.proto.go"), m.read("routepb/zz_generated.proto.go"))

	_, err := m.try("packages: [{package: ./routepb, out: gen}]")
	assert.ErrorContains(t, err, "has no kinds")
}
