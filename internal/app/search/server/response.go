package server

import (
	"net/http"
	"time"
)

// writeTimeout is how long a write may block on a caller that does not read.
const writeTimeout = 30 * time.Second

// response is a ResponseWriter with a deadline on each write.
type response struct {
	http.ResponseWriter
	begun bool
}

func (a *response) Write(data []byte) (n int, err error) {
	err = a.withDeadline(func() error {
		n, err = a.ResponseWriter.Write(data)
		return err
	})
	return n, err
}

func (a *response) flush() error {
	return a.withDeadline(http.NewResponseController(a.ResponseWriter).Flush)
}

// withDeadline sets a deadline for one write. It clears it afterwards, or it would end an idle watch.
func (a *response) withDeadline(write func() error) error {
	a.begun = true
	control := http.NewResponseController(a.ResponseWriter)
	if err := control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return control.SetWriteDeadline(time.Time{})
}

// finish sets a deadline for what net/http has still buffered when the handler returns.
func (a *response) finish() error {
	return http.NewResponseController(a.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
}
