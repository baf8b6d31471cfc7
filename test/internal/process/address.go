package process

import (
	"context"
	"net"
)

// FreeAddress returns a port on the loopback interface, for a program that is about to be started.
func FreeAddress(ctx context.Context) (string, error) {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return free.Addr().String(), free.Close()
}
