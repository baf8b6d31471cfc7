package process

import (
	"context"
	"errors"
	"net"
	"strings"
)

// FreeAddress returns a port on the loopback interface, for a program that is about to be started.
//
// It leaves the port in TIME_WAIT. For a minute, only a listener that names the port can have it, and no other test's that asks for any.
func FreeAddress(ctx context.Context) (address string, err error) {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, free.Close()) }()
	address = free.Addr().String()
	caller, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, caller.Close()) }()
	accepted, err := free.Accept()
	if err != nil {
		return "", err
	}
	return address, accepted.Close() // TIME_WAIT is for the end that closes first.
}

// PortOf returns what follows the last colon.
func PortOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }
