package process

import (
	"context"
	"os"

	"github.com/skein/skein/internal/testenv"
	"github.com/skein/skein/internal/testenv/suite"
)

// Install returns the prefix of a package from conda-forge, which it installs the first time. Only slow tests may call it.
func Install(ctx context.Context, name, version string) (string, error) {
	if err := suite.CheckSlow(name); err != nil {
		return "", err
	}
	return testenv.Conda(ctx, os.Stderr, name, version)
}
