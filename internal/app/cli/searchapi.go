package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/internal/app/search/server"
)

// connect needs nothing of the hub if both the address and the CA are given.
func (c *searchCommand) connect(cmd *cobra.Command) (*apiclient.Client, error) {
	config, err := c.hubConfig()
	if err != nil {
		return nil, err
	}
	var address string
	var authority []byte
	if c.server == "" || c.authority == "" {
		hub, err := c.hub(cmd)
		if err != nil {
			return nil, err
		}
		if address, authority, err = server.Find(cmd.Context(), hub.Client, c.namespace); err != nil {
			return nil, err
		}
	}
	if c.authority != "" {
		if authority, err = os.ReadFile(c.authority); err != nil {
			return nil, fmt.Errorf("--certificate-authority: %w", err)
		}
	}
	if c.server == "" {
		c.server = address
	}
	return apiclient.New(config, c.server, authority, rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true}))
}

// ping fails with the remedy if the API cannot be reached.
func (c *searchCommand) ping(ctx context.Context, api *apiclient.Client) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	// Unlike discovery, this keeps the server's explanation of a refusal.
	if err := api.REST.Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
			err = fmt.Errorf("%w; check that skein hub --controllers search runs and is reached at %s, or pass --server", err, c.server)
			if strings.HasPrefix(c.server, "https://127.") {
				err = fmt.Errorf("%w; other machines reach it only if it has --search-bind-address and --search-url", err)
			}
		}
		return fmt.Errorf("the search API: %w", err)
	}
	return nil
}
