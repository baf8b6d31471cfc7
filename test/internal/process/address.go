package process

import (
	"context"
	"net"
	"strings"
)

// FreeAddress returns a port on the loopback interface, for a program that is about to be started.
func FreeAddress(ctx context.Context) (string, error) {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return free.Addr().String(), free.Close()
}

// PortOf returns what follows the last colon.
func PortOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }
