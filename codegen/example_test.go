package codegen_test

import (
	"context"
	"log"

	"github.com/skein/skein/codegen"
)

func Example() {
	services := codegen.Selection{Package: "k8s.io/api/core/v1", Kinds: []string{"Service"}}
	result, err := codegen.Generate(context.Background(), codegen.Config{
		Packages: []codegen.Package{{Package: "./api/v1", Out: "api/v1", CRDs: "config/crds"}},
		Inputs:   []codegen.Snapshot{{Out: "internal/input", From: []codegen.Selection{{Package: "./api/v1"}, services}}},
		Outputs:  []codegen.Snapshot{{Out: "internal/output", From: []codegen.Selection{services}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Println("wrote", result.Written)
}
