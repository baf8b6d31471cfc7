// Command terraform-provider-skein is the provider skein/skein, which OpenTofu and Terraform start.
package main

import (
	"log"

	"github.com/skein/skein/internal/app/terraform"
)

func main() {
	if err := terraform.Serve(); err != nil {
		log.Fatal(err)
	}
}
