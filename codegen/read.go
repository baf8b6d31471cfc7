package codegen

import (
	"fmt"
	"path/filepath"

	"github.com/skein/skein/internal/yaml"
)

// ReadConfig reads a config file of YAML or JSON. Its paths start from its own folder. A key that is not known is an error.
func ReadConfig(path string) (Config, error) {
	config, err := yaml.ReadConfig[Config](path)
	if err != nil {
		return Config{}, err
	}
	if err = config.validate(); err == nil {
		config.file, err = filepath.Abs(path)
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	config.Dir = filepath.Dir(config.file)
	return config, nil
}
